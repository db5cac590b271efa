//! Turning files into what a model can take in.

pub mod picture;
