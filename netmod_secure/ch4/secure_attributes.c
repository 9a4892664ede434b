/* The attributes of communicators, windows and datatypes, the latest first.
 *
 * A callback may change the list in any way, so no place in it is remembered across one. */
#include "secure_impl.h"

/* MPICH counts no references to an attribute, so the count says that its delete callback runs. */
#define IS_BEING_DELETED(attribute) (MPIR_Object_get_ref(attribute) != 0)

static MPIR_Attribute* find(MPIR_Attribute* list, const MPII_Keyval* keyval) {
    while (list != NULL && list->keyval != keyval)
        list = list->next;
    return list;
}

static void release_keyval(MPII_Keyval* keyval) {
    int in_use = 0;
    MPII_Keyval_release_ref(keyval, &in_use);
    if (!in_use)
        MPIR_Handle_obj_free(&MPII_Keyval_mem, keyval);
}

static void insert(MPIR_Attribute** place, MPII_Keyval* keyval, void* value, MPIR_Attr_type type) {
    MPIR_Attribute* attribute = MPID_Attr_alloc();
    MPII_Keyval_add_ref(keyval);
    attribute->keyval = keyval;
    attribute->attrType = type;
    attribute->value = (MPII_Attr_val_t)value;
    attribute->next = *place;
    *place = attribute;
}

static void drop(MPIR_Attribute** list, MPIR_Attribute* attribute) {
    while (*list != NULL && *list != attribute)
        list = &(*list)->next;
    if (*list != NULL)
        *list = attribute->next;
    release_keyval(attribute->keyval);
    MPID_Attr_free(attribute);
}

/* If the callback fails, the attribute stays, unless the callback has set a new value. */
static int delete_one(int object, MPIR_Attribute** list, MPIR_Attribute* attribute) {
    MPIR_Object_set_ref(attribute, 1);
    const int error = MPIR_Call_attr_delete(object, attribute);
    MPIR_Object_set_ref(attribute, 0);
    if (error == MPI_SUCCESS || find(*list, attribute->keyval) != attribute)
        drop(list, attribute);
    return error;
}

int MPIDI_SECURE_delete_attribute(int object, MPIR_Attribute** list, MPII_Keyval* keyval) {
    MPIR_Attribute* attribute = find(*list, keyval);
    if (attribute == NULL || IS_BEING_DELETED(attribute))
        return MPI_SUCCESS;
    return delete_one(object, list, attribute);
}

int MPIDI_SECURE_set_attribute(int object, MPIR_Attribute** list, MPII_Keyval* keyval, void* value,
                               MPIR_Attr_type type) {
    int error = MPI_SUCCESS;
    MPII_Keyval_add_ref(keyval);
    for (MPIR_Attribute* old = find(*list, keyval);
         error == MPI_SUCCESS && old != NULL && !IS_BEING_DELETED(old); old = find(*list, keyval))
        error = delete_one(object, list, old);
    if (error == MPI_SUCCESS)
        insert(list, keyval, value, type);
    release_keyval(keyval);
    return error;
}

static MPIR_Attribute* next_to_delete(MPIR_Attribute* list) {
    while (list != NULL && IS_BEING_DELETED(list))
        list = list->next;
    return list;
}

void MPIDI_SECURE_discard_attributes(int object, MPIR_Attribute** list) {
    for (MPIR_Attribute* attribute = NULL; (attribute = next_to_delete(*list)) != NULL;) {
        MPIR_Object_set_ref(attribute, 1);
        MPIR_Call_attr_delete(object, attribute);
        drop(list, attribute);
    }
}

/* Datatypes that the program has freed, and whose last transfer ended during progress. Their
 * callbacks wait, because the core cannot be entered again from within. */
struct MPIDI_SECURE_unused_type {
    MPIR_Datatype* type;
    struct MPIDI_SECURE_unused_type* next;
};

struct MPIDI_SECURE_unused_type* MPIDI_SECURE_unused_types;

void MPIDI_SECURE_free_unused_types(void) {
    while (MPIDI_SECURE_unused_types != NULL && !mpisecure_is_busy()) {
        struct MPIDI_SECURE_unused_type* unused = MPIDI_SECURE_unused_types;
        MPIDI_SECURE_unused_types = unused->next;
        MPIR_Datatype_ptr_release(unused->type);
        MPL_free(unused);
    }
}

/* No call is left that could return a callback's error. An error keeps MPICH from freeing the
 * datatype now. */
static int delete_from_unused_type(MPIR_Datatype* type) {
    MPIR_Object_set_ref(type, 1);
    if (mpisecure_is_busy()) {
        struct MPIDI_SECURE_unused_type* unused = MPIDI_SECURE_allocate(sizeof *unused);
        *unused = (struct MPIDI_SECURE_unused_type){type, MPIDI_SECURE_unused_types};
        MPIDI_SECURE_unused_types = unused;
        return MPI_ERR_PENDING;
    }
    MPIDI_SECURE_discard_attributes(type->handle, &type->attributes);
    int in_use = 0;
    MPIR_Object_release_ref(type, &in_use);
    return in_use ? MPI_ERR_PENDING : MPI_SUCCESS;
}

int MPIDI_SECURE_delete_attributes(int object, MPIR_Attribute** list) {
    if (HANDLE_GET_MPI_KIND(object) == MPIR_DATATYPE && !HANDLE_IS_BUILTIN(object)) {
        MPIR_Datatype* type = NULL;
        MPIR_Datatype_get_ptr(object, type);
        if (type != NULL && MPIR_Object_get_ref(type) == 0)
            return delete_from_unused_type(type);
    }
    int error = MPI_SUCCESS;
    while (error == MPI_SUCCESS && next_to_delete(*list) != NULL)
        error = delete_one(object, list, next_to_delete(*list));
    return error;
}

int MPIDI_SECURE_copy_attributes(int object, MPIR_Attribute** list, MPIR_Attribute** copies) {
    /* Those that a callback adds are not copied. */
    MPIR_Attribute* keyvals = NULL;
    MPIR_Attribute** end = &keyvals;
    for (const MPIR_Attribute* attribute = *list; attribute != NULL; attribute = attribute->next) {
        insert(end, attribute->keyval, NULL, MPIR_ATTR_PTR);
        end = &(*end)->next;
    }
    int error = MPI_SUCCESS;
    for (; keyvals != NULL; drop(&keyvals, keyvals)) {
        MPIR_Attribute* attribute = find(*list, keyvals->keyval);
        if (error != MPI_SUCCESS || attribute == NULL || IS_BEING_DELETED(attribute))
            continue;
        const MPIR_Attr_type type = attribute->attrType;
        void* value = NULL;
        int wanted = 0;
        error = MPIR_Call_attr_copy(object, attribute, &value, &wanted);
        if (error == MPI_SUCCESS && wanted) {
            insert(copies, keyvals->keyval, value, type);
            copies = &(*copies)->next;
        }
    }
    return error;
}
