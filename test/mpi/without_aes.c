/* Preloaded, it makes a rank believe that its CPU has no AES instructions. */
int crypto_aead_aes256gcm_is_available(void);

int crypto_aead_aes256gcm_is_available(void) {
    return 0;
}
