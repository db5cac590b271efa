//! The real binary, driven over HTTP against a scripted backend on loopback.
#![allow(clippy::unwrap_used)]

mod access;
mod anthropic;
mod backend_faults;
mod chat;
mod chat_backends;
mod client_tools;
mod commands;
mod context;
mod delegate;
mod docs;
mod doctor;
mod documents;
mod endings;
mod fetch;
mod file_tools;
mod files_api;
mod library;
mod mcp;
mod pictures;
mod profiles;
mod records;
mod repairs;
mod responses_api;
mod responses_backend;
mod rules;
mod run;
mod run_on_a_terminal;
mod runs_api;
mod sandbox;
mod search;
mod settings;
mod small_models;
mod support;
mod terminals;
mod text_calls;
