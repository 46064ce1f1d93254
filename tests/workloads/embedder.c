/* embedder SCRIPT MODE: runs a PHP script through libphp. Its use of the executor's globals makes
 * the loader move them into this program. PHP's headers would bring in a whole tool chain. */
extern char executor_globals[16];
int php_embed_init(int argc, char **argv);
void zend_stream_init_filename(void *handle, const char *name);
int php_execute_script(void *handle);

int main(int argc, char **argv)
{
    static long handle[64];
    if (argc < 2 || php_embed_init(argc - 1, argv + 1) != 0 || !executor_globals[8])
        return 1;
    zend_stream_init_filename(handle, argv[1]);
    return !php_execute_script(handle);
}
