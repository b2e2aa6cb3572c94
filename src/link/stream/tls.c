#include "link/stream/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>

#include "channel/absence.h"

/* A key is tied to one hash, so only the suites with SHA-256 can be used. */
#define SUITES "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256"
#define TIMED_OUT (-1)

struct handshake {
    struct key key;
    struct key_proof proof;
    find_key_fn *find;
    bool found;
};

static SSL_SESSION *session_for(SSL *tls, const struct key *key)
{
    static const unsigned char aes_128_gcm_sha256[] = {0x13, 0x01};
    SSL_SESSION *session = SSL_SESSION_new();
    if (session && SSL_SESSION_set1_master_key(session, key->secret, sizeof key->secret) &&
        SSL_SESSION_set_cipher(session, SSL_CIPHER_find(tls, aes_128_gcm_sha256)) &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *tls, const EVP_MD *hash, const unsigned char **identity, size_t *size,
                     SSL_SESSION **session)
{
    (void)hash;
    const struct handshake *handshake = SSL_get_app_data(tls);
    *identity = (const unsigned char *)handshake->key.tenant;
    *size = strlen(handshake->key.tenant);
    *session = session_for(tls, &handshake->key);
    return *session != NULL;
}

static void take_proof(int is_outgoing, int version, int kind, const void *message, size_t size,
                       SSL *tls, void *unused)
{
    (void)version;
    (void)unused;
    struct handshake *handshake = SSL_get_app_data(tls);
    if (!is_outgoing && kind == SSL3_RT_HANDSHAKE && !*handshake->key.tenant)
        key_proof_take(message, size, &handshake->proof);
}

/* Runs again if the client has to repeat its hello, and then it must name the same tenant. */
static int choose_key(SSL *tls, const unsigned char *identity, size_t size, SSL_SESSION **session)
{
    struct handshake *handshake = SSL_get_app_data(tls);
    struct key *key = &handshake->key;
    *session = NULL;
    if (!*key->tenant && size && size < sizeof key->tenant && !memchr(identity, 0, size)) {
        memcpy(key->tenant, identity, size);
        memcpy(handshake->proof.tenant, identity, size);
        handshake->found = handshake->find(&handshake->proof, key);
    }
    if (handshake->found && size == strlen(key->tenant) && !memcmp(identity, key->tenant, size))
        *session = session_for(tls, key);
    return 1;
}

/* This hook, meant for server names, is the one that runs after choose_key and picks the alert. */
static int require_key(SSL *tls, int *alert, void *unused)
{
    (void)unused;
    if (SSL_session_reused(tls))
        return SSL_TLSEXT_ERR_NOACK;
    *alert = SSL_AD_UNKNOWN_PSK_IDENTITY;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *new_context(bool server)
{
    SSL_CTX *context = SSL_CTX_new(server ? TLS_server_method() : TLS_client_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, SUITES)) {
        SSL_CTX_free(context);
        return NULL;
    }
    /* The system's openssl.cnf may have allowed a key without an ephemeral exchange. */
    SSL_CTX_clear_options(context, SSL_OP_ALLOW_NO_DHE_KEX);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, 64 * KIB);
    if (server) {
        SSL_CTX_set_num_tickets(context, 0);
        SSL_CTX_set_msg_callback(context, take_proof);
        SSL_CTX_set_psk_find_session_callback(context, choose_key);
        SSL_CTX_set_tlsext_servername_callback(context, require_key);
    } else {
        /* No authority is trusted, so a server that shows a certificate is refused. */
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
        SSL_CTX_set_psk_use_session_callback(context, offer_key);
    }
    return context;
}

void tls_preload(void)
{
    SSL_CTX_free(new_context(false));
}

static bool start(struct connection *connection, bool server, struct error *error)
{
    ERR_clear_error();
    SSL_CTX *context = new_context(server);
    connection->tls = context ? SSL_new(context) : NULL;
    SSL_CTX_free(context);
    if (!connection->tls || !SSL_set_fd(connection->tls, connection->fd))
        return fail(error, "OpenSSL cannot set up TLS 1.3: %s. Check this machine's openssl.cnf.",
                    ERR_error_string(ERR_get_error(), NULL));
    (server ? SSL_set_accept_state : SSL_set_connect_state)(connection->tls);
    return true;
}

/* The reason for a failure is OpenSSL's, or TIMED_OUT, or 0 if the peer hung up. */
static bool shake_hands(struct connection *connection, struct handshake *handshake,
                        struct patience *patience, int *reason)
{
    SSL *tls = connection->tls;
    SSL_set_app_data(tls, handshake);
    int need;
    do
        need = SSL_get_error(tls, SSL_do_handshake(tls));
    while ((need == SSL_ERROR_WANT_READ && patience_wait(patience, connection->fd, POLLIN)) ||
           (need == SSL_ERROR_WANT_WRITE && patience_wait(patience, connection->fd, POLLOUT)));
    SSL_set_msg_callback(tls, NULL);
    SSL_set_app_data(tls, NULL);
    OPENSSL_cleanse(handshake->key.secret, sizeof handshake->key.secret);

    *reason = need == SSL_ERROR_SSL ? ERR_GET_REASON(ERR_peek_error()) : 0;
    if (need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE)
        *reason = TIMED_OUT;
    if (need != SSL_ERROR_NONE && (!*reason || *reason == SSL_R_UNEXPECTED_EOF_WHILE_READING))
        connection->end = CONNECTION_CLOSED;
    return need == SSL_ERROR_NONE && SSL_session_reused(tls);
}

static const char *describe(int reason)
{
    const char *text = ERR_reason_error_string(ERR_peek_error());
    return reason == TIMED_OUT ? "timed out" : text ? text : "connection closed";
}

bool tls_connect(struct connection *connection, const struct key *key, struct patience *patience,
                 struct error *error)
{
    int reason;
    if (!start(connection, false, error))
        return false;
    if (shake_hands(connection, &(struct handshake){.key = *key}, patience, &reason))
        return true;
    switch (reason) {
    case TIMED_OUT:
        return fail(error, NO_ANSWER ". Check that it is vgpud's port, and that "
                                     "vgpud is not stopped or starved.");
    case SSL_R_TLSV1_ALERT_UNKNOWN_PSK_IDENTITY:
        return fail(error,
                    "the host has no tenant \"%s\" at this address. Check \"vgpu tenant list\" "
                    "there, and the key file here.",
                    key->tenant);
    /* Which of the two depends on the host's version of OpenSSL. */
    case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
        return fail(error,
                    "wrong key for the tenant \"%s\". Replace the key file with the output of "
                    "\"vgpu tenant key %s\" on the host.",
                    key->tenant, key->tenant);
    case 0:
    case SSL_R_UNEXPECTED_EOF_WHILE_READING:
        return fail(error, HUNG_UP ". Check the port, and vgpud's log.");
    default:
        return fail(error, "what listens there is not vgpu (TLS: %s). Check the address and port.",
                    describe(reason));
    }
}

bool tls_accept(struct connection *connection, find_key_fn *find, struct patience *patience,
                struct error *error)
{
    struct handshake handshake = {.find = find};
    int reason;
    if (!start(connection, true, error))
        return false;
    if (shake_hands(connection, &handshake, patience, &reason))
        return true;
    const char *tenant = handshake.key.tenant;
    if (*tenant && !handshake.found)
        return fail(error, "no tenant \"%s\" listens there. See \"vgpu tenant list\".", tenant);
    if (reason == SSL_R_BINDER_DOES_NOT_VERIFY)
        return fail(error, "wrong key for the tenant \"%s\". Give it \"vgpu tenant key %s\".",
                    tenant, tenant);
    return fail(error, "its TLS handshake failed (%s)", describe(reason));
}
