//! The terminal: results on stdout, messages on stderr, and Ctrl-C.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result};

/// Is set by the first Ctrl-C, or a request to terminate. A second ends the process at once.
pub fn interrupt() -> &'static AtomicBool {
    static FLAG: AtomicBool = AtomicBool::new(false);
    let handler = || {
        if FLAG.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
        tell("stopping after this step; Ctrl-C again quits at once");
    };
    // Without a handler, the signal still ends the run, and the last checkpoint stays.
    ctrlc::set_handler(handler).ok();
    &FLAG
}

/// A message on stderr. If that is closed, there is nowhere left to say so.
pub fn tell(message: &str) {
    writeln!(io::stderr(), "{message}").ok();
}

/// Writes a result on stdout. A reader that has had enough, such as `head`, is no failure.
pub fn output<T: Default>(
    write: impl FnOnce(&mut io::BufWriter<io::StdoutLock>) -> io::Result<T>,
) -> Result<T> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|value| out.flush().map(|()| value)) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(T::default()),
        written => written.map_err(|error| Error::Run(format!("cannot write the output: {error}"))),
    }
}
