//! The terminal: results on stdout, and messages on stderr.

use std::io::{self, Write};

use crate::error::{Error, Result};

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
