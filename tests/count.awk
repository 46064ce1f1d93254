# Sums up TAP results, and fails if any test did.
/^ok .*# skip/ { skipped++; next }
/^ok / { passed++ }
/^not ok / { failed++; print }

END {
    if (skipped)
        print skipped " skipped"
    printf "%d passed, %d failed\n", passed, failed
    exit failed || !(passed + skipped)
}
