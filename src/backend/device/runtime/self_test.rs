//! Drivers miscompile or refuse some kernels, so each is tested once before it is trusted.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Mutex;

use super::{Gpu, lock};
use crate::error::{Error, Result};

/// What is known of a driver. It outlasts a device that is lost.
#[derive(Default)]
pub(super) struct Findings {
    /// Whether each test passed. It stays locked while a test runs.
    verdicts: Mutex<HashMap<String, bool>>,
    /// The compiler's message for each kernel that it refused.
    refusals: Mutex<Vec<String>>,
    #[cfg(test)]
    pub injected: super::faults::Injected,
}

impl Gpu {
    /// The verdict of `test`, which runs only the first time for each `key`, as that prints. It
    /// fails if the driver refuses a kernel. Tests run one at a time, so none may start another.
    pub(crate) fn passes(
        &self,
        key: impl Debug,
        test: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        let (key, mut verdicts) = (format!("{key:?}"), lock(&self.findings.verdicts));
        if let Some(&verdict) = verdicts.get(&key) {
            return Ok(verdict);
        }
        // A device that is already lost would fail every test.
        self.check_health()?;
        let verdict = self.unless_refused(test).unwrap_or(Ok(false))?;
        verdicts.insert(key, verdict);
        self.check_health().map(|()| verdict)
    }

    /// `None` if the driver refuses a kernel that `test` uses. On Vulkan that loses the device, so
    /// the adapter is opened again, and work on this device has to start again there.
    fn unless_refused<T>(&self, test: impl FnOnce() -> T) -> Option<T> {
        let [outer, inner] = [wgpu::ErrorFilter::Validation, wgpu::ErrorFilter::Internal]
            .map(|filter| self.device.push_error_scope(filter));
        let result = test();
        let [internal, invalid] = [inner, outer].map(|scope| pollster::block_on(scope.pop()));
        let error = internal.or(invalid).map(|error| error.to_string());
        let Some(message) = self.failure.get().cloned().or(error) else { return Some(result) };
        lock(&self.findings.refusals).push(message.trim().into());
        if self.failure.get().is_some()
            && let Ok(again) = Self::open_with(self.request.clone(), self.findings.clone())
        {
            self.successor.set(again.opened).ok();
        }
        None
    }

    pub(crate) fn was_reopened(&self) -> bool {
        // Another thread's self-test may be about to reopen it.
        drop(self.findings.verdicts.lock());
        self.successor.get().is_some()
    }

    pub(crate) fn refusals(&self) -> Vec<String> {
        lock(&self.findings.refusals).clone()
    }

    /// The error for a device on which no kernel for `what` passes.
    pub(crate) fn miscomputes(&self, what: &str) -> Error {
        let said: String =
            self.refusals().iter().map(|it| format!("\nits compiler said: {it}")).collect();
        Error::Run(format!(
            "the device {} failed its self-test: it computes {what} wrongly, or not at all; update its driver, or choose another with --adapter{said}",
            self.adapter().name
        ))
    }
}
