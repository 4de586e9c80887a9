// For a driver that is built on the virtual GPU, whose library is at the path VIRTUAL_GPU.

#include <dlfcn.h>

// Defines the function that fills one table for the loader. It takes the virtual GPU's table, and
// then runs `changes` on it.
#define REPLACE(name, type, changes)                                                \
    ze_result_t zeGet##name##ProcAddrTable(ze_api_version_t version, type *table) { \
        void *library = dlopen(VIRTUAL_GPU, RTLD_NOW);                              \
        ze_result_t (*fill)(ze_api_version_t, type *) =                             \
            dlsym(library, "zeGet" #name "ProcAddrTable");                          \
        ze_result_t result = fill(version, table);                                  \
        changes;                                                                    \
        return result;                                                              \
    }
