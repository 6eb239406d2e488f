//! Ctrl-C, and requests to terminate.

use std::sync::atomic::{AtomicBool, Ordering};

use super::console::tell;
use crate::files;

pub const EXIT_CODE: u8 = 130;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
/// Whether the command watches [`INTERRUPTED`], and so can stop by itself.
static WATCHED: AtomicBool = AtomicBool::new(false);

/// From now on a signal removes the files that are half written, and ends the process.
pub fn install() {
    let handler = || {
        if INTERRUPTED.swap(true, Ordering::Relaxed) || !WATCHED.load(Ordering::Relaxed) {
            files::abandon_drafts();
            exit(EXIT_CODE);
        }
        tell("stopping after this step; Ctrl-C again quits at once");
    };
    // Without a handler, the signal still ends the run, and the last checkpoint stays.
    respecting_nohup(|| drop(ctrlc::set_handler(handler)));
}

/// Ends the process without the destructors of its libraries, which a driver's thread that is
/// still compiling would trip over. All output has been flushed as it was written.
pub fn exit(code: u8) -> ! {
    #[cfg(unix)]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::_exit(code.into())
    }
    #[cfg(not(unix))]
    std::process::exit(code.into())
}

/// From now on the first signal only sets this flag. A second ends the process.
pub fn interrupt() -> &'static AtomicBool {
    WATCHED.store(true, Ordering::Relaxed);
    &INTERRUPTED
}

/// ctrlc also takes over SIGHUP, which must stay ignored under `nohup`.
#[cfg(unix)]
fn respecting_nohup(install: impl FnOnce()) {
    // SAFETY: ignoring a signal installs no code, and it returns the disposition before.
    let ignore_hangups = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let were_ignored = ignore_hangups() == libc::SIG_IGN;
    install();
    if were_ignored {
        ignore_hangups();
    }
}

#[cfg(not(unix))]
fn respecting_nohup(install: impl FnOnce()) {
    install();
}
