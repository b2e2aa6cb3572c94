#!/bin/sh
# The initramfs's first program: mounts the disks, and hands over to the relay or to systemd.
set -e
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in virtio_pci virtio_blk virtio_console ext4; do
  modprobe "$module"
done

mount -t ext4 -o ro /dev/vda /root
# The kernel's options may set second_disk.
[ ! -e /dev/vdb ] || mount -t ext4 -o ro /dev/vdb "/root${second_disk:-/opt/ollama}"
for folder in proc sys dev; do
  mount --move "/$folder" "/root/$folder"
done
if [ -e /root/lib/systemd/systemd ]; then
  mount -t proc proc /proc
  mount -o remount,rw /root
  mount -t ext4 -o ro /root/dev/vdc /root/mnt
  units=/root/etc/systemd/system
  cp /root/mnt/vm-relay.service $units
  ln -sf ../vm-relay.service $units/multi-user.target.wants
  exec switch_root /root /sbin/init
fi

mkdir /root/dev/shm
mount -t tmpfs -o mode=1777 tmpfs /root/dev/shm
mount -t tmpfs -o mode=1777 tmpfs /root/tmp
mount -t tmpfs -o mode=755 tmpfs /root/run
ip link set lo up

# The kernel learns of the port only after the driver has loaded.
until grep -qs relay /root/sys/class/virtio-ports/*/name; do
  sleep 0.02
done
port=$(ls /root/sys/class/virtio-ports)
export PATH=/opt/vgpu/bin:/opt/ollama/bin:/usr/local/bin:/bin HOME=/tmp
exec switch_root /root /usr/local/bin/vm-relay "/dev/$port"
