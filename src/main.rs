fn main() -> std::process::ExitCode {
    rhea::cli::main()
}
