//! The real binary, driven over HTTP against a scripted backend on loopback.
#![allow(clippy::unwrap_used)]

mod access;
mod backend_faults;
mod chat;
mod commands;
mod context;
mod docs;
mod doctor;
mod documents;
mod endings;
mod fetch;
mod file_tools;
mod mcp;
mod pictures;
mod records;
mod sandbox;
mod search;
mod settings;
mod support;
mod terminals;
