# Sums up TAP results, and fails if any test did. A failure is repeated in one line, with the start
# of what bats said about it, so that the end of a long log is enough to go on.
function end_failure() {
    if (failure != "")
        print substr(failure, 1, 900)
    failure = ""
}

/^# / && failure != "" {
    sub(/^# +(\(?(from function .* in file|in test file) .*\/)?/, "")
    failure = failure " | " $0
    next
}
/^(ok|not ok|1\.\.)/ { end_failure() }
/^ok .*# skip/ { skipped++; next }
/^ok / { passed++ }
/^not ok / { failed++; failure = $0 }

END {
    end_failure()
    if (skipped)
        print skipped " skipped"
    printf "%d passed, %d failed\n", passed, failed
    exit failed || !(passed + skipped)
}
