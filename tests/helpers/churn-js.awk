# Judges the folded stacks of churn.js: prints how many generated frames were named, and how many
# stacks had a wrong name. Wrong ones go to stderr. A frame with no name may stand anywhere.
{
    count = split($0, frames, ";")
    lane = generation = ""
    wrong = 0
    for (i = 2; i <= count; i++) {
        if (match(frames[i], /:lane[0-9] /)) {
            wrong = wrong || lane != "" || generation != ""
            lane = substr(frames[i], RSTART + 5, 1)
        } else if (match(frames[i], /:(outer|inner)_[0-9]_[0-9]+ /)) {
            named += $NF
            own = substr(frames[i], RSTART + 7, 8)
            wrong = wrong || (lane != "" && lane != substr(own, 1, 1))
            wrong = wrong || (generation != "" && (generation != own || frames[i] ~ /:outer/))
            wrong = wrong || frames[i - 1] ~ /:inner_/
            generation = own
        }
    }
    wrongs += wrong * $NF
    if (wrong)
        print substr($0, index($0, "churn.js")) >"/dev/stderr"
}
END { print named + 0, wrongs + 0 }
