# collect install: perfcollect's step of installing perf and LTTng, neither of which we need.

verb_install() {
    for install_argument; do
        case $install_argument in
        -[Ff][Oo][Rr][Cc][Ee] | --force) ;;
        *) misuse "unexpected argument '$install_argument'" ;;
        esac
    done
    say "there is nothing to install: collect needs neither perf nor LTTng. What works here:"
    # A gap that doctor finds is no failure to install, so an image still builds without privileges.
    "$BIN/collect" doctor || true
}
