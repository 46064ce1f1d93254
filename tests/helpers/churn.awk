# Judges the folded stacks of Churn.java: prints how many frames of its own were named, how many
# stacks held a generated class, and how many of those had a wrong name. Wrong ones go to stderr.
{
    count = split($0, frames, ";")
    lane = class = ""
    wrong = generated = 0
    for (i = 2; i <= count; i++) {
        if (frames[i] ~ /Churn\.|Gen[0-9]_/)
            named += $NF
        if (match(frames[i], /Churn\.lane[0-9]/)) {
            wrong = wrong || lane != "" || class != "" || (i > 2 && frames[i - 1] !~ /Churn\.use|^\[/)
            lane = substr(frames[i], RSTART + 10, 1)
        } else if (match(frames[i], /Gen[0-9]_[0-9]+\.(spin|applyAsLong)/)) {
            name = substr(frames[i], RSTART, 11)
            caller = frames[i] ~ /spin/ ? name "\\.applyAsLong" : "Churn\\.lane" substr(name, 4, 1)
            wrong = wrong || (i > 2 && frames[i - 1] !~ caller "|^\\[")
            class = name
            generated = 1
        }
    }
    stacks += generated * $NF
    wrongs += wrong * $NF
    if (wrong)
        print >"/dev/stderr"
}
END { print named + 0, stacks + 0, wrongs + 0 }
