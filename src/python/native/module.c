/* gpuring._native: the library's handles as Python objects. The package above it sets policy. */
#include "batch.h"
#include "drive.h"
#include "exit.h"
#include "facts.h"
#include "hold.h"
#include "set.h"

/* What each file offers to Python. */
extern PyType_Spec batch_spec, buffer_spec, converter_spec, drive_spec, exporter_spec, hold_spec,
    loop_spec, member_spec, ring_member_spec, ring_spec, set_spec;
extern PyMethodDef find_functions[];
extern PyMethodDef desc_functions[], exchange_functions[], exit_functions[], export_functions[],
    inspect_functions[], ring_functions[], set_functions[], source_functions[];
extern PyType_Spec call_spec, client_spec, packet_reader_spec, server_spec;
extern PyMethodDef server_functions[];
extern PyTypeObject *call_type;

/* Does nothing after a failure. The type is never freed: the module cannot be unloaded. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base)
{
    PyObject *type = PyErr_Occurred() ? NULL : PyType_FromSpecWithBases(spec, (PyObject *)base);

    return type && PyModule_AddType(module, (PyTypeObject *)type) == 0 ? (PyTypeObject *)type
                                                                       : NULL;
}

static bool add_types(PyObject *module)
{
    PyTypeObject *member = add_type(module, &member_spec, NULL);

    ring_type = add_type(module, &ring_spec, NULL);
    hold_type = add_type(module, &hold_spec, NULL);
    batch_type = add_type(module, &batch_spec, NULL);
    call_type = add_type(module, &call_spec, NULL);
    add_type(module, &client_spec, member);
    add_type(module, &server_spec, member);
    add_type(module, &packet_reader_spec, NULL);
    drive_type = add_type(module, &drive_spec, NULL);
    set_type = add_type(module, &set_spec, member);
    return add_type(module, &ring_member_spec, member) && add_type(module, &buffer_spec, NULL) &&
           add_type(module, &exporter_spec, NULL) && add_type(module, &converter_spec, NULL) &&
           add_type(module, &loop_spec, NULL);
}

static bool fill_module(PyObject *module)
{
    PyMethodDef *lists[] = {find_functions,   desc_functions,    exchange_functions, exit_functions,
                            export_functions, inspect_functions, ring_functions,     set_functions,
                            source_functions, server_functions};

#ifdef Py_GIL_DISABLED
    if (PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) < 0)
        return false;
#endif
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++)
        if (PyModule_AddFunctions(module, lists[i]) < 0)
            return false;
    return base_start() && facts_start(module) && add_types(module) &&
           !PyModule_AddStringConstant(module, "VERSION", gpuring_version()) &&
           !PyModule_AddIntConstant(module, "NO_STREAM", (intptr_t)GPURING_NO_STREAM) &&
           !PyModule_AddIntConstant(module, "ALL_STREAMS", (intptr_t)GPURING_ALL_STREAMS) &&
           !PyModule_AddIntConstant(module, "DESC_SIZE", sizeof(struct gpuring_desc)) &&
           !PyModule_AddIntConstant(module, "PART_ALIGN", GPURING_PART_ALIGN) &&
           !PyModule_AddIntConstant(module, "FOREVER", GPURING_FOREVER) &&
           !PyModule_AddIntConstant(module, "NO_SPIN", GPURING_NO_SPIN);
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {
        .m_base = PyModuleDef_HEAD_INIT,
        .m_name = "gpuring._native",
        .m_size = -1,
    };
    PyObject *module = PyModule_Create(&definition);

    if (module && !fill_module(module))
        Py_CLEAR(module);
    if (module)
        Py_AtExit(exit_after_python);
    return module;
}
