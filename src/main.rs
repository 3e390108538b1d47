fn main() -> std::process::ExitCode {
    unskew::cli::main()
}
