//! The progress bar. It shows only where stderr is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::progress::Progress;

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(quiet: bool) -> Self {
        if quiet {
            return Self(ProgressBar::hidden());
        }
        let style =
            ProgressStyle::with_template("{prefix} [{wide_bar}] {pos}/{len}  {msg}  {elapsed}");
        let bar = ProgressBar::new(1)
            .with_style(style.expect("the template is valid").progress_chars("=> "));
        bar.set_prefix("compiling kernels");
        bar.enable_steady_tick(Duration::from_millis(200));
        Self(bar)
    }

    /// Shows how many runs or trials are done.
    pub fn count(&self, name: &'static str, done: usize, total: usize) {
        self.0.set_prefix(name);
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
    }

    pub fn show(&self, Progress { stage, limit, loss }: Progress) {
        if self.0.is_hidden() {
            return;
        }
        if stage.steps == 1 {
            self.0.set_prefix(format!("{} {}x{}", stage.method, stage.depth, stage.width));
            self.0.set_length(limit as u64);
        }
        self.0.set_position(stage.steps as u64);
        self.0.set_message(format!("loss {loss:.2e}"));
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
