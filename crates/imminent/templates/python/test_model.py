from model import Processor, build

import imminent as im


def test_a_second_job_waits_for_the_first():
    first, second = im.Job(1), im.Job(2)
    bench = im.Bench(Processor(service=2))
    bench.input(0, "job", first).input(0.5, "job", second).expect_time_advance(1.5)
    bench.step().expect_output("done", [first])
    bench.step().expect_output("done", [second]).expect_time(4).expect_passive()


def test_the_shop_has_no_modeling_errors():
    im.check(build, until=1000).assert_passed()
