#include "discovery/service_thread.h"

struct gr_loop gr_service_thread = GR_LOOP("gpuring");

static void forget_parents_thread(void)
{
    gr_service_thread = (struct gr_loop)GR_LOOP("gpuring");
}

__attribute__((constructor)) static void install_fork_handler(void)
{
    pthread_atfork(NULL, NULL, forget_parents_thread);
}
