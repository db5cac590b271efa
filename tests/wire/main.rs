//! The real binary, driven over HTTP against a scripted backend on loopback.
#![allow(clippy::unwrap_used)]

mod access;
mod backend_faults;
mod chat;
mod commands;
mod context;
mod docs;
mod endings;
mod file_tools;
mod pictures;
mod records;
mod sandbox;
mod settings;
mod support;
mod terminals;
