"""The work of ci/mutants, which has the help text."""

import argparse
import sys

import mechanical
import planted
from weave import SetupError

# Oracles and tests were written against these, so the default sample leaves them out.
EARLIER_SAMPLES = [(1, 310), (2, 310), (3, 520)]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not '{text}'")
    return int(text)


def earlier_sample(text: str) -> tuple[int, int]:
    seed, colon, count = text.partition(":")
    if not colon:
        raise argparse.ArgumentTypeError(f"must be SEED:COUNT, not '{text}'")
    return positive(seed), positive(count)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/mutants")
    jobs = parser.add_subparsers(dest="job", required=True)
    fuzz, corpus, sample = map(jobs.add_parser, ("fuzz", "corpus", "mechanical"))
    for job in (fuzz, corpus, sample):
        job.add_argument("names", nargs="*", metavar="NAME")
    fuzz.add_argument("--seeds", type=positive, default=1)
    fuzz.add_argument("--limit", type=positive, default=60)
    fuzz.add_argument("--plain-bytes", action="store_true")
    fuzz.add_argument("--keep", action="store_true")
    sample.add_argument("--count", type=positive, default=500)
    sample.add_argument("--seed", type=positive, default=4)
    sample.add_argument("--without", type=earlier_sample, action="append")
    sample.add_argument("--under", default="lib")
    sample.add_argument("--fuzz", type=positive, default=0)
    sample.add_argument("--together", type=positive, default=1)
    sample.add_argument("--tests", action="store_true")
    arguments = sys.argv[1:]
    names_job = bool(arguments) and arguments[0] in jobs.choices
    return parser.parse_args(arguments if names_job else ["fuzz", *arguments])


def main() -> int:
    args = parse_arguments()
    try:
        if args.job == "fuzz":
            passed = planted.fuzz_from_nothing(
                args.names, args.seeds, args.limit, args.plain_bytes, args.keep
            )
        elif args.job == "corpus":
            passed = planted.kill_with_corpus(args.names)
        else:
            without = args.without or EARLIER_SAMPLES
            sample = mechanical.choose(args.names, args.count, args.seed, without, args.under)
            passed = mechanical.kill_sample(sample, args.together, args.fuzz, args.tests)
    except SetupError as error:
        print(f"ci/mutants: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
