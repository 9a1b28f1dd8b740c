"""The saved baseline names the hardware, and nothing else of the machine or the checkout."""


def pytest_benchmark_update_machine_info(machine_info):
    kept = {key: machine_info[key] for key in ("system", "machine", "python_version")}
    kept["cpu"] = machine_info["cpu"].get("brand_raw")
    machine_info.clear()
    machine_info.update(kept)


def pytest_benchmark_update_json(output_json):
    output_json["commit_info"] = {}
    for benchmark in output_json["benchmarks"]:
        benchmark["stats"].pop("data", None)
