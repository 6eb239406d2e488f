//! The stages that a scenario may list.

pub mod quasi_newton;
