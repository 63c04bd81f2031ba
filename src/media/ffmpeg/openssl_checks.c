/* OpenSSL calls whoever asks each time that a context is made, and FFmpeg makes one for each
 * connection. The functions are looked up in the OpenSSL that FFmpeg has loaded, which need not be
 * the one whose headers are installed. */
#include "media/ffmpeg/openssl_checks.h"

#include "media/ffmpeg/compat.h"
#include "media/ffmpeg/log.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#define CONTEXT_CLASS 1 /* CRYPTO_EX_INDEX_SSL_CTX */
#define HOST_NAME 0     /* TLSEXT_NAMETYPE_host_name */

typedef void on_new_object(void *object, void *, void *, int, long, void *);
typedef int chain_check(void *chain, void *user);

#define FUNCTIONS(X)                                                                               \
    X(int, CRYPTO_get_ex_new_index, (int, long, void *, on_new_object *, void *, void *))          \
    X(int, SSL_CTX_set_default_verify_paths, (void *))                                             \
    X(void, SSL_CTX_set_cert_verify_callback, (void *, chain_check *, void *))                     \
    X(int, SSL_get_ex_data_X509_STORE_CTX_idx, (void))                                             \
    X(const char *, SSL_get_servername, (const void *, int))                                       \
    X(void *, X509_STORE_CTX_get_ex_data, (const void *, int))                                     \
    X(void *, X509_STORE_CTX_get0_param, (const void *))                                           \
    X(int, X509_VERIFY_PARAM_set1_host, (void *, const char *, size_t))                            \
    X(int, X509_VERIFY_PARAM_set1_ip_asc, (void *, const char *))                                  \
    X(int, X509_verify_cert, (void *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE(result, name, parameters) static result(*name) parameters;
FUNCTIONS(DECLARE)

/* A server is told its name unless that is a number. */
static int check_chain(void *chain, void *user)
{
    void *connection = X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx());
    void *demands = X509_STORE_CTX_get0_param(chain);
    const char *name = SSL_get_servername(connection, HOST_NAME);
    const struct log_capture *log = log_current();

    (void)user;
    if (name ? X509_VERIFY_PARAM_set1_host(demands, name, 0)
             : log && X509_VERIFY_PARAM_set1_ip_asc(demands, log->peer.chars))
        return X509_verify_cert(chain) > 0;
    return 0;
}

static void on_new_context(void *context, void *data, void *all_data, int index, long number,
                           void *user)
{
    (void)data, (void)all_data, (void)index, (void)number, (void)user;
    if (!log_current())
        return;
    SSL_CTX_set_default_verify_paths(context);
    SSL_CTX_set_cert_verify_callback(context, check_chain, NULL);
}

static void ask_for_new_contexts(void)
{
    bool has_all = strstr(avformat_configuration(), "--enable-openssl");

#define LOOK_UP(result, name, parameters)                                                          \
    has_all = has_all && (*(void **)&(name) = dlsym(RTLD_DEFAULT, #name));
    FUNCTIONS(LOOK_UP)
    if (has_all)
        CRYPTO_get_ex_new_index(CONTEXT_CLASS, 0, NULL, on_new_context, NULL, NULL);
}

void openssl_add_checks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, ask_for_new_contexts);
}
