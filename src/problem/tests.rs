mod files;
mod interfaces;
mod reading;
mod tables;
