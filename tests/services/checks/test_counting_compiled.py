"""Counting the tests of real Go and Cargo."""

import pytest

GO = {
    "go.mod": "module shop\ngo 1.19",
    "broken/a_test.go": 'package broken\nimport "testing"\nfunc TestA(t *testing.T) { nothing() }',
    "early/a_test.go": """
        package early
        import ("syscall"; "testing")
        func TestA(t *testing.T) { syscall.Exit(0) }
    """,
    "a_test.go": """
        package shop
        import ("fmt"; "testing")
        func TestA(t *testing.T) {
            t.Run("one part", func(t *testing.T) { t.Parallel(); t.Log("chatter") })
            t.Run("skip", func(t *testing.T) { t.Skip() })
        }
        func TestFails(t *testing.T) { t.Error("wrong price") }
        func TestStartsGo(t *testing.T) {
            fmt.Println("=== RUN   TestInner\\n--- PASS: TestInner (0.00s)\\nok  \\tinner\\t0.1s")
        }
    """,
}


@pytest.mark.parametrize(
    "command",
    ["export GOFLAGS=-modcacherw && go test -vet=off ./...", "go test -vet=off -json ./..."],
)
async def test_go_gives_its_tests_by_package(project, command):
    project.needs("go")
    project.write(GO)

    assert await project.count(command) == {
        "shop/broken": "unloadable",
        "shop/early::TestA": "failed",
        "shop::TestA": "passed",
        "shop::TestA/one_part": "passed",
        "shop::TestA/skip": "skipped",
        "shop::TestFails": "failed",
        "shop::TestStartsGo": "passed",
    }
    assert project.tests["shop::TestA/skip"].file == "a_test.go"
    assert project.tests["shop/early::TestA"].file == "early/a_test.go"
    if "-json" not in command:
        assert "wrong price" in project.result.output
        assert not any(each in project.result.output for each in ("=== ", "PASS", "chatter"))


async def test_gos_own_settings_and_other_commands_work_as_before(project, monkeypatch, tmp_path):
    project.needs("go")
    monkeypatch.setenv("GOENV", str(tmp_path / "settings"))
    (tmp_path / "settings").write_text("GOFLAGS=-tags=special\n")
    monkeypatch.delenv("GOFLAGS", raising=False)
    project.write(
        {
            "go.mod": GO["go.mod"],
            "shop.go": "//go:build special\npackage shop",
            "a_test.go": 'package shop\nimport "testing"\nfunc TestA(t *testing.T) {}',
        }
    )

    outcomes = await project.count("sh -c 'go build . && go list . && go test -vet=off'")

    assert project.result.verified
    assert outcomes == {"shop::TestA": "passed"}


async def test_cargo_gives_names_without_hashes_or_lines(project):
    project.needs("cargo")
    project.write(
        {
            "Cargo.toml": '[package]\nname = "my-shop"\nversion = "0.1.0"\nedition = "2021"',
            "src/lib.rs": """
                /// ```no_run
                /// assert!(true);
                /// ```
                pub fn price() {}
                #[test] fn passes() {}
                #[test] #[ignore = "slow"] fn ignored() {}
                #[test] #[should_panic] fn panics() {}
                #[test] fn fails() { println!("test fake ... ok\\n    indented"); panic!() }
            """,
            "tests/early.rs": "#[test] fn exits() { std::process::exit(0) }",
        }
    )

    outcomes = await project.count("cargo test --offline --no-fail-fast")

    assert outcomes.pop("tests/early.rs::exits", "failed") == "failed"  # Only one thread names it.
    assert outcomes == {
        "my_shop::passes": "passed",
        "my_shop::ignored": "skipped",
        "my_shop::panics": "failed",
        "my_shop::fails": "failed",
        "my_shop::src/lib.rs - price": "passed",
        "tests/early.rs::(outside its tests)": "failed",
    }
    assert project.tests["my_shop::passes"].file is None
    assert await project.count("cargo test --offline -q --lib") == {
        "fails": "failed",
        "panics": "failed",
        "#1": "skipped",
        "#2": "passed",
    }
    project.write({"src/lib.rs": "nothing"})
    assert await project.count("cargo test --offline --lib") == {"my_shop": "unloadable"}
