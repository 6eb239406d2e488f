mod interfaces;
mod reading;
mod spec;
