fn main() -> std::process::ExitCode {
    rhea::main()
}
