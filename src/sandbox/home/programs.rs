//! The folders that programs fill by themselves.

use std::path::Path;

use walkdir::DirEntry;

use crate::text::pattern;

const ENVIRONMENT_PARTS: [&str; 10] =
    ["bin", "etc", "include", "lib", "lib64", "share", "pyvenv.cfg", ".gitignore", ".lock", "CACHEDIR.TAG"];
/// Patterns for the names that begin with a dot, and for the others.
const PROGRAMS_HIDDEN: &str = r"cache config local pki dbus fontconfig gnupg ssh netrc git-credentials gitconfig rnd
    lesshst wget-hsts viminfo \w*_?history(\.\w+)? ipython jupyter matplotlib keras astropy nv triton streamlit kaggle
    huggingface aws duckdb conda condarc mamba pyenv pixi npm npmrc nvm node-gyp yarn pnpm-store bun deno cargo rustup
    m2 gradle ivy2 java dotnet nuget gem cpanm? julia elan ghcup cabal stack opam texlive\d* TinyTeX npm-global
    pgpass my\.cnf pypirc cdsapirc docker kube azure boto gsutil s3cfg databrickscfg vault-token";
const PROGRAMS_PLAIN: &str = r"go/(pkg|bin) R/[^/]*-library node_modules perl5 texmf snap Library nltk_data
    scikit_learn_data seaborn-data tensorflow_datasets";

/// Programs keep their own settings, caches and packages there.
pub fn owns(home: &Path, entry: &DirEntry) -> bool {
    let known = pattern!(&{
        let [hidden, plain] =
            [PROGRAMS_HIDDEN, PROGRAMS_PLAIN].map(|it| Vec::from_iter(it.split_whitespace()).join("|"));
        format!(r"^(\.({hidden})|{plain})$")
    });
    known.is_match(&entry.path().strip_prefix(home).unwrap_or(entry.path()).to_string_lossy())
        || belongs_to_an_environment(entry)
}

fn belongs_to_an_environment(entry: &DirEntry) -> bool {
    let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
    (ENVIRONMENT_PARTS.contains(&&*name) && path.with_file_name("pyvenv.cfg").exists())
        || (entry.file_type().is_dir() && path.join("conda-meta").exists())
}
