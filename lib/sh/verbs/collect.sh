# collect collect: perfcollect's name for `start`. It also takes .NET's events where it can.

load verbs/start

verb_collect() {
    verb_start "$@"
}
