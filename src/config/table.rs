//! A table of settings, declared once for the parser, `--help` and the docs.

use super::{ConfigError, Settings, sources::Source};

pub struct Setting {
    /// The main name, then others that mean the same.
    pub names: &'static [&'static str],
    pub default: &'static str,
    pub meaning: &'static str,
}

/// Settings that only some commands read have a table of their own, so that a stray value stops no other.
pub trait Table: Sized {
    const ROWS: &[Setting];

    fn from_sources(sources: &[Source]) -> Result<Self, ConfigError>;

    fn of(settings: &Settings) -> Result<Self, ConfigError> {
        Self::from_sources(&settings.sources)
    }
}

/// A row is its meaning, then `field: Type = names, default, parser;`. Fields after `and` are made from all the sources.
macro_rules! table {
    (
        $(#[$note:meta])* $name:ident {
            $(#[doc = $meaning:literal] $field:ident: $type:ty = $names:expr, $default:literal, $parse:expr;)*
        }
        $(and $reach:vis $other:ident: $other_type:ty = $make:expr;)*
    ) => {
        $(#[$note])*
        pub struct $name {
            $(#[doc = $meaning] pub $field: $type,)*
            $($reach $other: $other_type,)*
        }

        impl $crate::config::Table for $name {
            const ROWS: &[$crate::config::Setting] =
                &[$($crate::config::Setting { names: &$names, default: $default, meaning: $meaning.trim_ascii() },)*];

            fn from_sources(sources: &[$crate::config::sources::Source]) -> Result<Self, $crate::config::ConfigError> {
                Ok(Self {
                    $($field: $crate::config::sources::look_up(sources, &$names, $default, $parse)?,)*
                    $($other: $make(sources),)*
                })
            }
        }
    };
}

pub(super) use table;
