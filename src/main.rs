fn main() -> std::process::ExitCode {
    datagate::cli::main()
}
