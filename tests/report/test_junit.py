from xml.etree import ElementTree

import pytest


@pytest.mark.compiles
def test_junit_is_well_formed_whatever_the_compiler_says(project, tmp_path):
    project.write({"csrc/a<&>.cpp": '#error ]]> & <b> \x01 "\n', "csrc/b.cpp": ""})
    assert project.run("build.each", "--report", tmp_path / "r.xml").code == 1
    suite = ElementTree.parse(tmp_path / "r.xml").getroot().find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite[0].get("name") == "build.each:csrc/a<&>.cpp"
    assert "]]> & <b>" in suite[0].find("failure").text
