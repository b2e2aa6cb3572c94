"""Runs one OpInfo sample on the GPU and the CPU, and compares all that PyTorch defines of it."""

import torch
from torch.utils._pytree import tree_leaves, tree_map

RTOL, ATOL = 1e-3, 1e-4


class Mismatch(Exception):
    pass


def leaf_on_cpu(value):
    """A copy with the same strides and surroundings, which some operators look at."""
    if isinstance(value, torch.device | str) and str(value).startswith("cuda"):
        return "cpu"
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided or value.is_conj() or value.is_neg():
        return value.detach().to("cpu", copy=True)
    storage = value.untyped_storage()
    copy = storage.cpu() if value.is_cuda else storage.clone()
    place = value.storage_offset(), value.shape, value.stride()
    return torch.empty(0, dtype=value.dtype).set_(copy, *place)


def on_cpu(values):
    return tree_map(leaf_on_cpu, values, is_leaf=lambda value: isinstance(value, torch.Size))


def tensors(values):
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def shapes(_, result):
    return [torch.zeros(each.shape, dtype=each.dtype) for each in tensors(result)]


def layout(args, result):
    return shapes(args, result), result.stride()


def kept_elements(args, result):
    return layout(args, result), result.flatten()[: args[0].numel()]


def gram(vectors):
    return vectors.mH @ vectors


def in_order(values):
    """Along a slanted line, which parts conjugates too."""
    return values.gather(-1, (values.real + 0.37 * values.imag).argsort(-1))


def eigenpairs(args, result):
    values, vectors = result
    residual = args[0].to(vectors.dtype) @ vectors - vectors * values.unsqueeze(-2)
    return in_order(values), residual, vectors.norm(dim=-2)


def symmetric_eigenpairs(_, result):
    values, vectors = result
    return values, vectors * values.unsqueeze(-2) @ vectors.mH, gram(vectors)


def singular_triples(left, values, right):
    rank = values.shape[-1]
    product = left[..., :rank] * values.unsqueeze(-2) @ right[..., :rank].mH
    return values, product, gram(left), gram(right)


def normalised(args, result):
    """The batch's statistics exist only in training."""
    training = next(each for each in args if isinstance(each, bool))
    return result if training else result[0]


# What is defined of a result that is not unique, given the positional arguments.
DEFINED = {
    **dict.fromkeys(["empty", "empty_like", "empty_permuted", "empty_strided"], layout),
    **dict.fromkeys(["new_empty", "new_empty_strided"], layout),
    **dict.fromkeys(["resize_", "resize_as_"], kept_elements),
    **dict.fromkeys(["native_batch_norm", "_native_batch_norm_legit"], normalised),
    "_batch_norm_with_update": lambda _, result: result[:3],  # the last is cuDNN's own
    "linalg.eig": eigenpairs,
    "linalg.eigvals": lambda _, values: in_order(values),
    "linalg.eigh": symmetric_eigenpairs,
    "linalg.svd": lambda _, result: singular_triples(result[0], result[1], result[2].mH),
    "svd": lambda _, result: singular_triples(*result),
}


def reference(op):
    """The operator itself, unless it is source code for the GPU."""
    if op.name.startswith("jiterator"):
        return lambda *args, **kwargs: tree_map(torch.as_tensor, op.ref(*args, **kwargs))
    return op


def check(op, sample):
    """Gives "match" or "random", or raises."""
    args, kwargs = (sample.input, *sample.args), sample.kwargs
    given, (cpu_args, cpu_kwargs) = on_cpu(args), on_cpu((args, kwargs))
    before = torch.get_rng_state()
    expected = reference(op)(*cpu_args, **cpu_kwargs)
    drew = not torch.equal(before, torch.get_rng_state())
    assert not any(each.is_cuda for each in tensors(expected)), "the reference ran on the GPU"
    actual = op(*args, **kwargs)
    torch.cuda.synchronize()

    defined = shapes if drew else DEFINED.get(op.full_name, lambda _, result: result)
    on_gpu = {"result": defined(given, on_cpu(actual))}
    wanted = {"result": defined(given, expected)}
    if not drew:
        on_gpu["arguments"] = on_cpu(tensors((args, kwargs)))
        wanted["arguments"] = tensors((cpu_args, cpu_kwargs))
    try:
        torch.testing.assert_close(on_gpu, wanted, rtol=RTOL, atol=ATOL, equal_nan=True)
    except AssertionError as error:
        raise Mismatch(str(error)) from None
    return "random" if drew else "match"
