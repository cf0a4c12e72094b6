//! The shared library of an FMU, and its functions.

use std::error::Error;
use std::ffi::{c_char, c_int, c_void};
use std::path::Path;

use super::log::{Fmi2Callbacks, Fmi3Logger};
use crate::description::{NumberType, Version};

pub type Handle = *mut c_void;
type Text = *const c_char;

pub struct Function<F> {
    pub name: String,
    pointer: Option<F>,
}

impl<F: Copy> Function<F> {
    /// # Safety
    /// `F` must be the type of the function `name`, if `library` exports it.
    unsafe fn resolve(library: &libloading::Library, name: String) -> Function<F> {
        // SAFETY: The caller guarantees the type. The pointer is stored next to `library`.
        let pointer = unsafe { library.get::<F>(name.as_str()) }.ok().map(|symbol| *symbol);
        Function { name, pointer }
    }

    pub fn get_pointer(&self) -> Result<F, String> {
        self.pointer.ok_or_else(|| format!("its library does not export `{}`", self.name))
    }
}

/// The output of `fmi2NewDiscreteStates`.
#[derive(Default)]
#[repr(C)]
pub struct Fmi2EventInfo {
    /// In order: another iteration is needed, terminate, nominals changed, states changed, `next_time` is defined.
    pub flags: [c_int; 5],
    pub next_time: f64,
}

type Fmi2Accessor = unsafe extern "C" fn(Handle, *const u32, usize, *mut c_void) -> c_int;
type Fmi3Accessor = unsafe extern "C" fn(Handle, *const u32, usize, *mut c_void, usize) -> c_int;

/// The function that gets or sets the values of one type.
pub enum Accessor {
    Fmi2(Function<Fmi2Accessor>),
    Fmi3(Function<Fmi3Accessor>),
}

/// Declares [`Library`]. Each line has a field, its names in FMI 2.0 and 3.0 without their prefix, and its signature.
macro_rules! declare_functions {
    ($($field:ident: $fmi2:literal, $fmi3:literal, fn($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        /// A loaded library. The functions that it does not export fail when they are called.
        pub struct Library {
            pub(super) version: Version,
            $(pub(super) $field: Function<unsafe extern "C" fn($($parameter),*) $(-> $result)?>,)*
            /// The getter and the setter of each [`NumberType`], and then of strings.
            pub(super) accessors: Vec<[Accessor; 2]>,
            _library: libloading::Library,
        }

        fn resolve_functions(library: libloading::Library, version: Version) -> Library {
            let select_name = |fmi2, fmi3| match version {
                Version::Fmi2 => format!("fmi2{fmi2}"),
                Version::Fmi3 => format!("fmi3{fmi3}"),
            };
            Library {
                version,
                // SAFETY: The signatures are those of the standard.
                $($field: unsafe { Function::resolve(&library, select_name($fmi2, $fmi3)) },)*
                accessors: resolve_accessors(&library, version),
                _library: library,
            }
        }
    };
}

declare_functions! {
    free_instance: "FreeInstance", "FreeInstance", fn(Handle);
    exit_initialization: "ExitInitializationMode", "ExitInitializationMode", fn(Handle) -> c_int;
    terminate: "Terminate", "Terminate", fn(Handle) -> c_int;
    get_state: "GetFMUstate", "GetFMUState", fn(Handle, *mut Handle) -> c_int;
    set_state: "SetFMUstate", "SetFMUState", fn(Handle, Handle) -> c_int;
    free_state: "FreeFMUstate", "FreeFMUState", fn(Handle, *mut Handle) -> c_int;
    get_state_size: "SerializedFMUstateSize", "SerializedFMUStateSize", fn(Handle, Handle, *mut usize) -> c_int;
    serialize_state: "SerializeFMUstate", "SerializeFMUState", fn(Handle, Handle, *mut u8, usize) -> c_int;
    deserialize_state: "DeSerializeFMUstate", "DeserializeFMUState", fn(Handle, *const u8, usize, *mut Handle) -> c_int;
    enter_event_mode: "EnterEventMode", "EnterEventMode", fn(Handle) -> c_int;
    enter_continuous_mode: "EnterContinuousTimeMode", "EnterContinuousTimeMode", fn(Handle) -> c_int;
    set_time: "SetTime", "SetTime", fn(Handle, f64) -> c_int;
    set_states: "SetContinuousStates", "SetContinuousStates", fn(Handle, *const f64, usize) -> c_int;
    get_states: "GetContinuousStates", "GetContinuousStates", fn(Handle, *mut f64, usize) -> c_int;
    get_derivatives: "GetDerivatives", "GetContinuousStateDerivatives", fn(Handle, *mut f64, usize) -> c_int;
    get_indicators: "GetEventIndicators", "GetEventIndicators", fn(Handle, *mut f64, usize) -> c_int;
    get_nominals: "GetNominalsOfContinuousStates", "GetNominalsOfContinuousStates", fn(Handle, *mut f64, usize) -> c_int;

    fmi2_instantiate: "Instantiate", "", fn(Text, c_int, Text, Text, *const Fmi2Callbacks, c_int, c_int) -> Handle;
    fmi2_set_logging: "SetDebugLogging", "", fn(Handle, c_int, usize, *const Text) -> c_int;
    fmi2_set_up_experiment: "SetupExperiment", "", fn(Handle, c_int, f64, f64, c_int, f64) -> c_int;
    fmi2_enter_initialization: "EnterInitializationMode", "", fn(Handle) -> c_int;
    fmi2_do_step: "DoStep", "", fn(Handle, f64, f64, c_int) -> c_int;
    fmi2_get_boolean_status: "GetBooleanStatus", "", fn(Handle, c_int, *mut c_int) -> c_int;
    fmi2_update_discrete_states: "NewDiscreteStates", "", fn(Handle, *mut Fmi2EventInfo) -> c_int;
    fmi2_complete_step: "CompletedIntegratorStep", "", fn(Handle, c_int, *mut c_int, *mut c_int) -> c_int;

    // An output of type `fmi3Boolean` is a `u8` here, which any byte is valid for.
    fmi3_instantiate_model_exchange: "", "InstantiateModelExchange",
        fn(Text, Text, Text, bool, bool, Handle, Fmi3Logger) -> Handle;
    fmi3_instantiate_co_simulation: "", "InstantiateCoSimulation",
        fn(Text, Text, Text, bool, bool, bool, bool, *const u32, usize, Handle, Fmi3Logger, *const c_void) -> Handle;
    fmi3_set_logging: "", "SetDebugLogging", fn(Handle, bool, usize, *const Text) -> c_int;
    fmi3_enter_configuration: "", "EnterConfigurationMode", fn(Handle) -> c_int;
    fmi3_exit_configuration: "", "ExitConfigurationMode", fn(Handle) -> c_int;
    fmi3_enter_initialization: "", "EnterInitializationMode", fn(Handle, bool, f64, f64, bool, f64) -> c_int;
    fmi3_do_step: "", "DoStep", fn(Handle, f64, f64, bool, *mut u8, *mut u8, *mut u8, *mut f64) -> c_int;
    fmi3_update_discrete_states: "", "UpdateDiscreteStates",
        fn(Handle, *mut u8, *mut u8, *mut u8, *mut u8, *mut u8, *mut f64) -> c_int;
    fmi3_complete_step: "", "CompletedIntegratorStep", fn(Handle, bool, *mut u8, *mut u8) -> c_int;
    fmi3_get_state_count: "", "GetNumberOfContinuousStates", fn(Handle, *mut usize) -> c_int;
    fmi3_get_indicator_count: "", "GetNumberOfEventIndicators", fn(Handle, *mut usize) -> c_int;
}

fn resolve_accessors(library: &libloading::Library, version: Version) -> Vec<[Accessor; 2]> {
    let resolve = |verb: &str, type_name: &str| match version {
        Version::Fmi2 => {
            let type_name = type_name.replace("Float64", "Real").replace("Int32", "Integer");
            // SAFETY: The accessors of all types differ only in the type that their fourth parameter points to.
            Accessor::Fmi2(unsafe { Function::resolve(library, format!("fmi2{verb}{type_name}")) })
        }
        Version::Fmi3 => {
            // SAFETY: As above.
            Accessor::Fmi3(unsafe { Function::resolve(library, format!("fmi3{verb}{type_name}")) })
        }
    };
    let type_names = NumberType::NAMES.iter().map(|&(name, _)| name).chain(["String"]);
    type_names.map(|name| [resolve("Get", name), resolve("Set", name)]).collect()
}

impl Library {
    /// Loads the library at `path`, which runs its initializers.
    pub fn load(path: &Path, version: Version) -> Result<Library, String> {
        // SAFETY: The FMU is trusted.
        let library = unsafe { open_library(path) }
            .map_err(|error| format!("its library cannot be loaded: {}", error.source().unwrap_or(&error)))?;
        let library = resolve_functions(library, version);
        library.free_instance.get_pointer()?;
        Ok(library)
    }
}

/// Binds all symbols at once, so that a missing one is an error here, and does not end the process later.
#[cfg(unix)]
unsafe fn open_library(path: &Path) -> Result<libloading::Library, libloading::Error> {
    use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
    // SAFETY: The caller trusts the library.
    unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map(Into::into)
}

/// Searches the library's own directory for its dependencies.
#[cfg(windows)]
unsafe fn open_library(path: &Path) -> Result<libloading::Library, libloading::Error> {
    use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
    // SAFETY: The caller trusts the library.
    unsafe { Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH) }.map(Into::into)
}
