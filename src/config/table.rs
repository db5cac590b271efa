//! A table of settings, declared once for the parser, `--help` and the docs.

use super::{ConfigError, Settings};

pub struct Setting {
    /// The main name, then others that mean the same.
    pub names: &'static [&'static str],
    pub default: &'static str,
    pub meaning: &'static str,
}

/// Settings that only some commands read, so that a stray value stops no other.
pub trait Table: Sized {
    const ROWS: &[Setting];

    fn of(settings: &Settings) -> Result<Self, ConfigError>;
}

/// A row is its meaning, then `field: Type = names, default, parser;`.
macro_rules! table {
    ($(#[$note:meta])* $name:ident { $(#[doc = $meaning:literal] $field:ident: $type:ty = $names:expr, $default:literal, $parse:expr;)* }) => {
        $(#[$note])*
        pub struct $name {
            $(#[doc = $meaning] pub $field: $type,)*
        }

        impl $crate::config::Table for $name {
            const ROWS: &[$crate::config::Setting] = $crate::config::table::rows!($($names, $default, $meaning;)*);

            fn of(settings: &$crate::config::Settings) -> Result<Self, $crate::config::ConfigError> {
                Ok(Self { $($field: $crate::config::sources::look_up(&settings.sources, &$names, $default, $parse)?,)* })
            }
        }
    };
}

macro_rules! rows {
    ($($names:expr, $default:literal, $meaning:literal;)*) => {
        &[$($crate::config::Setting { names: &$names, default: $default, meaning: $meaning.trim_ascii() },)*]
    };
}

pub(super) use {rows, table};
