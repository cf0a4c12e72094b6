//! Reads the attributes that CPython stores for an instance that has no dictionary object.
//!
//! Their layouts are private, so nothing is found on other versions of CPython.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};

use super::get_class_version_of;

/// The minor versions of CPython 3 whose layouts this module has been tested with.
const SUPPORTED_VERSIONS: std::ops::RangeInclusive<u8> = 11..=15;
/// The position, in words from an object, of the pointer to the dictionary that the interpreter manages for it.
pub(super) const MANAGED_DICTIONARY_OFFSET: isize = -3;
/// `Py_TPFLAGS_INLINE_VALUES`, from CPython 3.13 on.
const INLINE_VALUES_FLAG: std::ffi::c_ulong = 1 << 2;

/// The header of `PyDictKeysObject`. It lists each attribute name that an instance without a dictionary can have.
/// Names are only ever appended.
#[repr(C)]
pub(super) struct SharedKeys {
    reference_count: isize,
    log2_size: u8,
    log2_index_bytes: u8,
    kind: u8,
    version: u32,
    usable_count: isize,
    pub key_count: isize,
    /// A hash table, which is followed by a pair of a name and an unused pointer for each key.
    indices: [u8; 0],
}

/// `version_info` formats and parses a text, and a model that assigns to its class needs a lookup in each step.
fn get_minor_version(py: Python<'_>) -> u8 {
    static VERSION: PyOnceLock<u8> = PyOnceLock::new();
    *VERSION.get_or_init(py, || py.version_info().minor)
}

/// Where a class with the default lookup of attributes has one name.
pub(super) struct Lookup<'py> {
    /// The class keeps them alive.
    pub keys: *const SharedKeys,
    pub key_index: Option<usize>,
    /// The attribute of the class or of its first base that has one.
    pub class_attribute: Option<Bound<'py, PyAny>>,
}

/// Returns `None` unless `class` has the default lookup and a known layout. It runs no Python code.
#[cold]
pub(super) fn look_up_name<'py>(
    class: &Bound<'py, PyType>,
    name: &Bound<'py, PyString>,
) -> Option<Lookup<'py>> {
    const REQUIRED_FLAGS: std::ffi::c_ulong = ffi::Py_TPFLAGS_HEAPTYPE | ffi::Py_TPFLAGS_MANAGED_DICT;
    let (py, raw_class) = (class.py(), class.as_type_ptr());
    // A free-threaded build has a larger header.
    let has_lock = size_of::<ffi::PyObject>() == 2 * size_of::<usize>();
    // SAFETY: The version of CPython and the flags are checked before the layouts that depend on them are read. Each
    // shared key is a string, and comparing two strings runs no code.
    unsafe {
        let is_plain = has_lock
            && SUPPORTED_VERSIONS.contains(&get_minor_version(py))
            && ffi::PyType_GetFlags(raw_class) & REQUIRED_FLAGS == REQUIRED_FLAGS
            && std::ptr::fn_addr_eq(
                (*raw_class).tp_getattro?,
                ffi::PyObject_GenericGetAttr as ffi::getattrofunc,
            );
        let keys = is_plain.then(|| (*raw_class.cast::<ffi::PyHeapTypeObject>()).ht_cached_keys);
        let keys = keys.filter(|keys| !keys.is_null())?.cast::<SharedKeys>().cast_const();
        let entries = (&raw const (*keys).indices).byte_add(1 << (*keys).log2_index_bytes);
        let entries = entries.cast::<[*mut ffi::PyObject; 2]>();
        let entries = std::slice::from_raw_parts(entries, (*keys).key_count as usize);
        if entries.iter().any(|[key, _]| key.is_null()) {
            return None;
        }
        let key_index = entries.iter().position(|&[key, _]| ffi::PyUnicode_Compare(key, name.as_ptr()) == 0);
        let mut class_attribute = None;
        for base in Bound::from_borrowed_ptr_or_opt(py, (*raw_class).tp_mro)?.cast::<PyTuple>().ok()? {
            // `object` has only special names, and from CPython 3.12 on no such dictionary.
            if class_attribute.is_none() && !base.is(py.get_type::<PyAny>()) {
                let attributes = (*base.cast::<PyType>().ok()?.as_type_ptr()).tp_dict;
                let attributes = Bound::from_borrowed_ptr_or_opt(py, attributes)?;
                class_attribute = attributes.cast::<PyDict>().ok()?.get_item(name).ok()?;
            }
        }
        Some(Lookup { keys, key_index, class_attribute })
    }
}

/// Where an instance has the values of its attributes.
#[derive(Clone, Copy)]
enum ValuesLayout {
    /// In CPython 3.11, a nullable pointer to them precedes that to the dictionary.
    Separate,
    /// In CPython 3.12, an odd pointer in place of the dictionary's is 1 less than theirs.
    Tagged,
    /// They follow the object, after a word whose fourth byte tells whether they are valid.
    Inline { object_size: usize },
}

/// The position of one attribute in the instances of one version of one class.
#[derive(Clone, Copy)]
pub(super) struct InstanceAttribute {
    class_version: u32,
    layout: ValuesLayout,
    index: usize,
}

impl InstanceAttribute {
    /// Returns `None` unless the instances of the class of `object` store `name` themselves. It must not be a special name.
    pub fn locate(object: &Bound<'_, PyAny>, name: &Bound<'_, PyString>) -> Option<InstanceAttribute> {
        let (class, class_version) = (object.get_type(), get_class_version_of(object));
        let Lookup { key_index, class_attribute, .. } = look_up_name(&class, name)?;
        // SAFETY: Each pointer is that of a live class.
        unsafe {
            // A descriptor would take precedence, and a class that is not built in could become one.
            let may_be_descriptor = |attribute: Bound<'_, PyAny>| {
                let class = &*attribute.get_type_ptr();
                class.tp_descr_set.is_some() || class.tp_flags & ffi::Py_TPFLAGS_HEAPTYPE != 0
            };
            if class_version == 0 || class_attribute.is_some_and(may_be_descriptor) {
                return None;
            }
            let layout = match get_minor_version(object.py()) {
                11 => ValuesLayout::Separate,
                12 => ValuesLayout::Tagged,
                _ if (*class.as_type_ptr()).tp_flags & INLINE_VALUES_FLAG == 0 => return None,
                _ => ValuesLayout::Inline { object_size: (*class.as_type_ptr()).tp_basicsize as usize },
            };
            Some(InstanceAttribute { class_version, layout, index: key_index? })
        }
    }

    /// Returns what `getattr` would, or `None` if that needs a lookup.
    #[inline(always)]
    pub fn read<'py>(&self, object: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
        if get_class_version_of(object) != self.class_version {
            return None;
        }
        let words = object.as_ptr().cast::<*mut *mut ffi::PyObject>();
        // SAFETY: No two classes have the same version, so `locate` has checked the layout of this one. The values have
        // a nullable reference for each key that the class can ever share.
        unsafe {
            let values = match self.layout {
                ValuesLayout::Separate => {
                    Some(words.offset(MANAGED_DICTIONARY_OFFSET - 1).read()).filter(|it| !it.is_null())?
                }
                ValuesLayout::Tagged => {
                    let tagged = words.offset(MANAGED_DICTIONARY_OFFSET).read();
                    (tagged.addr() % 2 == 1).then(|| tagged.wrapping_byte_add(1))?
                }
                ValuesLayout::Inline { object_size } => {
                    let header = words.byte_add(object_size);
                    (header.cast::<u8>().add(3).read() != 0).then(|| header.add(1).cast())?
                }
            };
            Bound::from_borrowed_ptr_or_opt(object.py(), values.add(self.index).read())
        }
    }
}
