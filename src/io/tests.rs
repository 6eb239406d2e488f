mod files;
mod ron;
mod tables;
