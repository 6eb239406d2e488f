//! The binary, driven as a user would. Tests that train need an adapter, and fail without one.

mod accuracy;
mod bad_input;
mod cells;
mod commands;
mod export;
mod interfaces;
mod manual;
mod measurements;
mod optimisers;
mod overwriting;
mod poles;
mod released;
mod resume;
mod singular;
mod studies;
mod support;
mod trust;
mod unseen;
mod verdicts;
mod waves;
