#!/bin/sh
# Installs the clients of the interop suite into git-ignored folders beside their manifests.
# Needs npm, Python 3.11 or later, a JDK and Maven. A manifest that has not changed is not installed again.
set -eu
cd "$(dirname "$0")"

# install FOLDER MANIFEST TARGET COMMAND. The copy of the manifest in TARGET marks a finished install.
install() (
  cd "$1"
  cmp -s "$2" "$3/installed" && exit
  rm -rf "$3"
  sh -ec "$4"
  cp "$2" "$3/installed"
)

install js package-lock.json node_modules 'npm ci --ignore-scripts --no-audit --no-fund'
install python requirements.txt .venv 'python3 -m venv .venv; .venv/bin/pip install -q -r requirements.txt'
install java pom.xml target 'mvn -B -q org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory=target/lib'
