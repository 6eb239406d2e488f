fn main() {
    // Mesa's layer that orders adapters asks Wayland, which complains on stderr where there is
    // no desktop. gpupinn orders them itself.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    gpupinn::cli::run()
}
