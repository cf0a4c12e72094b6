//! The life cycle of an instance: instantiation, initialization, its serialized state, and termination.

use std::cell::Cell;
use std::ffi::{CString, c_int};
use std::path::{MAIN_SEPARATOR, Path};
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::sync::Arc;

use super::library::{Handle, Library};
use super::log::{DISCARD, FATAL, Fmi2Callbacks, Log, WARNING, log_message};
use crate::description::{FmiInterface, Version};
use crate::extraction::ExtractedFmu;

pub type Result<T = ()> = std::result::Result<T, String>;

/// Calls a function of the library on the instance, and returns its status. It needs an `unsafe` block.
macro_rules! call_unchecked {
    ($instance:ident.$function:ident($($argument:expr),*)) => {
        $instance.library.$function.get_pointer()?($instance.get_handle()?, $($argument),*)
    };
}

/// Calls a function as `call_unchecked` does, and converts its status to a `Result`.
macro_rules! call {
    ($instance:ident.$function:ident($($argument:expr),*)) => {{
        let status = call_unchecked!($instance.$function($($argument),*));
        $instance.check_status(&$instance.library.$function.name, status)
    }};
}

#[derive(Clone, Copy, PartialEq)]
enum Lifecycle {
    Instantiated,
    Initialized,
    /// The instance can only be freed.
    Failed,
    /// No function can be called.
    Fatal,
}

/// One instance of an FMU. Each error message names the function and its status, and ends with the FMU's log.
pub struct Instance {
    handle: Handle,
    lifecycle: Cell<Lifecycle>,
    pub(super) library: Arc<Library>,
    /// The FMU has pointers into these three. Unlike a `Box`, an `Rc` does not assert unique access when it moves.
    pub(super) log: Arc<Log>,
    callbacks: Rc<Fmi2Callbacks>,
    /// The name, the token and the location of the resources.
    strings: [CString; 3],
    pub(super) fmu: Arc<ExtractedFmu>,
}

// SAFETY: The standard lets any thread call an instance, one at a time, and `Instance` is not `Sync`. The `Rc` is never
// cloned.
unsafe impl Send for Instance {}

impl Instance {
    pub fn create(fmu: &Arc<ExtractedFmu>, interface: FmiInterface, name: &str) -> Result<Instance> {
        let (description, resources) = (&fmu.description, fmu.directory.path.join("resources"));
        let location = match description.version {
            Version::Fmi2 => format_file_uri(&resources),
            Version::Fmi3 => format!("{}{MAIN_SEPARATOR}", resources.display()),
        };
        let log = Arc::new(Log::default());
        let mut instance = Instance {
            handle: null_mut(),
            lifecycle: Cell::new(Lifecycle::Instantiated),
            library: fmu.acquire_library(interface)?,
            callbacks: Rc::new(Fmi2Callbacks::new(Arc::as_ptr(&log))),
            log,
            strings: [convert_string(name)?, convert_string(&description.token)?, convert_string(&location)?],
            fmu: fmu.clone(),
        };
        instance.handle = instance.instantiate(interface, false)?;
        if instance.handle.is_null() && instance.log.lock().latest.is_empty() {
            // Some FMUs give the reason only with logging on, which is too slow for a run.
            instance.handle = instance.instantiate(interface, true)?;
        }
        if instance.handle.is_null() {
            return Err(instance.append_log("it cannot be instantiated".into()));
        }
        instance.enable_status_logging().map(|()| instance)
    }

    fn instantiate(&self, interface: FmiInterface, is_logging: bool) -> Result<Handle> {
        let [name, token, location] = self.strings.each_ref().map(|text| text.as_ptr());
        let (library, log) = (&self.library, Arc::as_ptr(&self.log).cast_mut().cast());
        // SAFETY: The strings, the callbacks and the log outlive the instance. The null pointers are optional.
        Ok(unsafe {
            match (library.version, interface) {
                (Version::Fmi2, _) => {
                    let (kind, callbacks) =
                        (interface == FmiInterface::CoSimulation, Rc::as_ptr(&self.callbacks));
                    let instantiate = library.fmi2_instantiate.get_pointer()?;
                    instantiate(name, kind.into(), token, location, callbacks, 0, is_logging.into())
                }
                (Version::Fmi3, FmiInterface::ModelExchange) => {
                    let instantiate = library.fmi3_instantiate_model_exchange.get_pointer()?;
                    instantiate(name, token, location, false, is_logging, log, log_message)
                }
                (Version::Fmi3, FmiInterface::CoSimulation) => {
                    let instantiate = library.fmi3_instantiate_co_simulation.get_pointer()?;
                    // It uses no event mode, no early return and no intermediate update.
                    instantiate(
                        name,
                        token,
                        location,
                        false,
                        is_logging,
                        false,
                        false,
                        null(),
                        0,
                        log,
                        log_message,
                        null(),
                    )
                }
            }
        })
    }

    /// Enables those of the standard categories for warnings and errors that the FMU declares.
    fn enable_status_logging(&self) -> Result {
        let declared = &self.fmu.description.log_categories;
        let categories = [c"logStatusWarning", c"logStatusDiscard", c"logStatusError", c"logStatusFatal"];
        let is_declared = |name: &&std::ffi::CStr| declared.iter().any(|it| it.as_bytes() == name.to_bytes());
        let names = Vec::from_iter(categories.into_iter().filter(is_declared).map(|name| name.as_ptr()));
        // SAFETY: `names` has the given length, and holds static C strings.
        unsafe {
            match self.library.version {
                _ if names.is_empty() => Ok(()),
                Version::Fmi2 => call!(self.fmi2_set_logging(1, names.len(), names.as_ptr())),
                Version::Fmi3 => call!(self.fmi3_set_logging(true, names.len(), names.as_ptr())),
            }
        }
    }

    /// Calls `configure` in the mode of FMI 3.0 in which structural parameters can be set.
    pub fn configure(&self, configure: impl FnOnce() -> Result) -> Result {
        // SAFETY: The function takes only the instance.
        unsafe { call!(self.fmi3_enter_configuration()) }?;
        configure()?;
        // SAFETY: As above.
        unsafe { call!(self.fmi3_exit_configuration()) }
    }

    /// Initializes the instance at `time`, with no stop time. It calls `set_inputs` in initialization mode.
    pub fn initialize(
        &self,
        time: f64,
        tolerance: Option<f64>,
        set_inputs: impl FnOnce() -> Result,
    ) -> Result {
        let (library, is_fmi2) = (&self.library, self.library.version == Version::Fmi2);
        let set_up = |tolerance: Option<f64>| -> Result<c_int> {
            let (is_defined, value) = (tolerance.is_some(), tolerance.unwrap_or(0.0));
            // SAFETY: All arguments are values.
            Ok(unsafe {
                match is_fmi2 {
                    true => {
                        call_unchecked!(self.fmi2_set_up_experiment(is_defined.into(), value, time, 0, 0.0))
                    }
                    false => {
                        call_unchecked!(self.fmi3_enter_initialization(is_defined, value, time, false, 0.0))
                    }
                }
            })
        };
        let mut status = set_up(tolerance)?;
        if status == DISCARD && tolerance.is_some() {
            // An FMU that has no use for a tolerance may discard the call.
            *self.log.lock() = Default::default();
            status = set_up(None)?;
        }
        if is_fmi2 {
            self.check_status(&library.fmi2_set_up_experiment.name, status)?;
            // SAFETY: The function takes only the instance.
            unsafe { call!(self.fmi2_enter_initialization()) }?;
        } else {
            self.check_status(&library.fmi3_enter_initialization.name, status)?;
        }
        set_inputs()?;
        // SAFETY: The function takes only the instance.
        unsafe { call!(self.exit_initialization()) }?;
        self.lifecycle.set(Lifecycle::Initialized);
        Ok(())
    }

    pub fn save_state(&self) -> Result<Vec<u8>> {
        let (mut state, mut size, mut bytes) = (null_mut(), 0, Vec::new());
        // SAFETY: `state` comes from this instance, and is freed once. `bytes` has `size` elements.
        unsafe {
            call!(self.get_state(&mut state))?;
            let result = call!(self.get_state_size(state, &mut size)).and_then(|()| {
                bytes.try_reserve_exact(size).map_err(|_| format!("its state has {size} bytes"))?;
                bytes.resize(size, 0);
                call!(self.serialize_state(state, bytes.as_mut_ptr(), size))
            });
            result.and(call!(self.free_state(&mut state))).map(|()| bytes)
        }
    }

    /// Restores a state from [`save_state`](Self::save_state) of the same FMU.
    pub fn restore_state(&self, bytes: &[u8]) -> Result {
        let mut state = null_mut();
        // SAFETY: `bytes` has the given length. `state` comes from this instance, and is freed once.
        unsafe {
            call!(self.deserialize_state(bytes.as_ptr(), bytes.len(), &mut state))?;
            call!(self.set_state(state)).and(call!(self.free_state(&mut state)))
        }
    }

    /// Returns the first message that the FMU has logged as a warning.
    pub fn get_first_warning(&self) -> Option<String> {
        self.log.lock().first_warning.clone()
    }

    pub(super) fn get_handle(&self) -> Result<Handle> {
        if self.lifecycle.get() == Lifecycle::Fatal {
            Err("it had a fatal error".into())
        } else {
            Ok(self.handle)
        }
    }

    #[inline]
    pub(super) fn check_status(&self, function: &str, status: c_int) -> Result {
        if (0..=WARNING).contains(&status) {
            return Ok(());
        }
        self.lifecycle.set(if status == FATAL { Lifecycle::Fatal } else { Lifecycle::Failed });
        let name = match status {
            DISCARD => "Discard".into(),
            3 => "Error".into(),
            FATAL => "Fatal".into(),
            _ => status.to_string(),
        };
        Err(self.append_log(format!("`{function}` returned the status {name}")))
    }

    fn append_log(&self, message: String) -> String {
        let lines = std::mem::take(&mut self.log.lock().latest);
        if lines.is_empty() {
            return format!("{message}, and logged nothing");
        }
        lines
            .iter()
            .fold(format!("{message}. Its log ends with:"), |text, line| format!("{text}\n    {line}"))
    }

    fn free(&self) -> Result {
        // SAFETY: Only `drop` calls this, so the handle is valid and is not used afterwards.
        unsafe {
            if self.lifecycle.get() == Lifecycle::Initialized {
                // The run is over, so the status only decides whether the instance can be freed.
                let _ = call!(self.terminate());
            }
            call_unchecked!(self.free_instance());
        }
        Ok(())
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if !self.handle.is_null() && self.free().is_err() {
            // The instance still exists, so its code and its callbacks must remain valid.
            std::mem::forget((self.library.clone(), self.log.clone()));
        }
    }
}

pub(super) fn convert_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| format!("{text:?} contains a null character"))
}

fn format_file_uri(path: &Path) -> String {
    let path = path.display().to_string().replace(MAIN_SEPARATOR, "/");
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/:-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("file:///{}", String::from_iter(path.trim_start_matches('/').bytes().map(encode)))
}
