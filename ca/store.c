/* The file is one line that names its format, then the key and the certificate as PEM. */
#include "ca/store.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "ca/authority_parts.h"
#include "ca/certificate.h"

#define FORMAT_LABEL "Postern authority, format "
#define ROTATE "run `postern ca rotate`, then give clients the new certificate"

enum { FORMAT = 1, FILE_LIMIT = 64 * 1024, DAY_SECONDS = 24 * 60 * 60 };

char *authority_path(const char *folder)
{
    return must_format("%s/authority.pem", folder);
}

static bool encode(const struct authority *authority, struct buffer *out, struct error *err)
{
    AUTO(drop_bio) BIO *memory = BIO_new(BIO_s_secmem());
    if (memory == NULL ||
        !PEM_write_bio_PrivateKey(memory, authority_root_key(authority), NULL, NULL, 0, NULL, NULL))
        return error_set(err, ERR_SYSTEM, "cannot encode the authority's key: %s",
                         certificate_failure());
    char *key;
    long key_length = BIO_get_mem_data(memory, &key);
    /* Growing later would leave a copy of the key behind. */
    must_have(buffer_reserve(out, FILE_LIMIT));
    buffer_format(out, FORMAT_LABEL "%d\n", FORMAT);
    buffer_add(out, (struct slice){ (uint8_t *)key, (size_t)key_length });
    buffer_add(out, authority_pem(authority));
    return !out->failed || error_set(err, ERR_SYSTEM, "cannot encode the authority: out of memory");
}

/* link() never replaces, so of several first users one wins, and nobody sees half a file. */
static bool create_unless_present(const char *path, struct error *err)
{
    if (access(path, F_OK) == 0 || errno != ENOENT)
        return true;
    AUTO(drop_authority) struct authority *authority = authority_new(err);
    AUTO(buffer_wipe) struct buffer text = { 0 };
    if (authority == NULL || !encode(authority, &text, err))
        return false;
    AUTO(drop_memory) char *draft = must_format("%s.XXXXXX", path);
    AUTO(drop_fd) int fd = mkostemp(draft, O_CLOEXEC);
    bool present = (fd >= 0 && fd_write_all(fd, buffer_bytes(&text)) && fsync(fd) == 0 &&
                    (link(draft, path) == 0 || errno == EEXIST)) ||
                   error_system(err, "cannot write %s", path);
    if (fd >= 0)
        unlink(draft);
    return present;
}

static bool check_private(const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_system(err, "cannot read %s", path);
    if ((status.st_mode & 077) != 0)
        return error_set(err, ERR_SYSTEM,
                         "other users can access the key in %s; run chmod 600 on it, or if they "
                         "may have read it, " ROTATE,
                         path);
    return true;
}

static bool refuse_damaged(const char *path, struct error *err)
{
    ERR_clear_error();
    return error_set(err, ERR_SYSTEM, "the authority in %s is damaged; restore it, or " ROTATE,
                     path);
}

static bool check_format(struct slice text, const char *path, struct error *err)
{
    struct slice line = slice_split(&text, '\n');
    line = slice_split(&line, '\r');
    uint64_t format;
    if (!slice_starts_with(line, SLICE(FORMAT_LABEL)) ||
        !slice_to_number(slice_skip(line, strlen(FORMAT_LABEL)), UINT32_MAX, &format))
        return refuse_damaged(path, err);
    if (format > FORMAT)
        return error_set(err, ERR_SYSTEM, "%s was written by a newer Postern; upgrade this one",
                         path);
    return true;
}

/* No leaf may outlast its root. */
static bool check_dates(const X509 *root, const char *path, struct error *err)
{
    time_t last_leaf_end = time(NULL) + (time_t)(LEAF_LIFETIME_DAYS + 1) * DAY_SECONDS;
    if (X509_cmp_current_time(X509_get0_notBefore(root)) >= 0)
        return error_set(err, ERR_SYSTEM,
                         "the authority in %s is not valid yet; set this host's clock, or " ROTATE,
                         path);
    if (X509_cmp_time(X509_get0_notAfter(root), &last_leaf_end) <= 0)
        return error_set(err, ERR_SYSTEM,
                         "the authority in %s has expired, or will within %d days; " ROTATE, path,
                         LEAF_LIFETIME_DAYS + 1);
    return true;
}

/* Whether the private half still belongs to the public one, which is all that others compare. */
static bool key_is_whole(EVP_PKEY *key)
{
    EVP_PKEY_CTX *context = must_have(EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL));
    bool whole = EVP_PKEY_pairwise_check(context) == 1;
    EVP_PKEY_CTX_free(context);
    return whole;
}

static struct authority *decode(struct slice text, const char *path, struct error *err)
{
    /* The empty password keeps OpenSSL from asking for one. */
    AUTO(drop_bio) BIO *key_text = must_have(BIO_new_mem_buf(text.ptr, (int)text.len));
    AUTO(drop_bio) BIO *root_text = must_have(BIO_new_mem_buf(text.ptr, (int)text.len));
    AUTO(drop_key) EVP_PKEY *key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, "");
    AUTO(drop_certificate) X509 *root = PEM_read_bio_X509(root_text, NULL, NULL, "");
    if (key == NULL || root == NULL || X509_check_private_key(root, key) != 1 ||
        X509_verify(root, key) != 1 || !key_is_whole(key)) {
        refuse_damaged(path, err);
        return NULL;
    }
    return check_dates(root, path, err) ? authority_from_parts(TAKE(root), TAKE(key), err) : NULL;
}

struct authority *authority_open(const char *folder, struct error *err)
{
    AUTO(drop_memory) char *path = authority_path(folder);
    AUTO(buffer_wipe) struct buffer text = { 0 };
    must_have(buffer_reserve(&text, 2 * FILE_LIMIT)); /* so that reading never moves the key */
    if (!folder_make(folder, err) || !create_unless_present(path, err) ||
        !check_private(path, err) || !file_read(path, FILE_LIMIT, &text, err) ||
        !check_format(buffer_bytes(&text), path, err))
        return NULL;
    return decode(buffer_bytes(&text), path, err);
}

struct authority *authority_rotate(const char *folder, struct error *err)
{
    AUTO(drop_memory) char *path = authority_path(folder);
    AUTO(drop_authority) struct authority *authority = authority_new(err);
    AUTO(buffer_wipe) struct buffer text = { 0 };
    bool stored = authority != NULL && encode(authority, &text, err) && folder_make(folder, err) &&
                  file_replace(path, buffer_bytes(&text), 0600, err);
    return stored ? TAKE(authority) : NULL;
}
