from support.manuals import blocks


def test_the_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    examples = blocks("automata.md", "python")
    assert len(examples) == 2
    for example in examples:
        exec(example, {"__name__": "example"})
    assert capsys.readouterr().out.startswith("0 0 !req | ack\n0 1 req & !ack\n")
    assert (tmp_path / "response.dot").exists()
