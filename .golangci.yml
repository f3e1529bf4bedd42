version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, funlen, gocritic, lll, misspell, nilerr, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    misspell: {ignore-rules: [mosquitto]}
    gocritic: {disabled-checks: [appendAssign]}
    lll: {line-length: 120, tab-width: 1}
    funlen: {lines: 80, statements: 60}
    depguard:
      # Imports run one way: source → sample → history → findings → snapshot → view.
      rules:
        model:
          files: ["**/model/**", "!$test"]
          deny:
            - {pkg: mqtriage/sources, desc: the model knows no source}
            - {pkg: mqtriage/ui, desc: the model knows no view}
            - {pkg: os, desc: the model does no I/O}
            - {pkg: net/http, desc: the model does no I/O}
        rules:
          files: ["**/model/diagnose/**", "**/model/loss/**", "**/model/history/**", "!$test"]
          deny:
            - {pkg: mqtriage/model/advice, desc: words come after findings}
        sources:
          files: ["**/sources/**", "!$test"]
          deny:
            - {pkg: mqtriage/ui, desc: sources know no view}
        adapters:
          files: ["**/sources/emqx/**", "**/sources/rabbitmq/**", "**/sources/rocketmq/**"]
          deny:
            - {pkg: mqtriage/model/diagnose, desc: adapters report facts}
            - {pkg: mqtriage/sources/watch, desc: the watcher calls adapters}
        wiring:
          files: ["**/ui/**", "**/sources/watch/**", "**/sources/recording/**", "!**/ui/cli/**", "!$test"]
          deny:
            - {pkg: mqtriage/sources/emqx, desc: only ui/cli knows an adapter}
            - {pkg: mqtriage/sources/rabbitmq, desc: only ui/cli knows an adapter}
            - {pkg: mqtriage/sources/rocketmq, desc: only ui/cli knows an adapter}
            - {pkg: mqtriage/sources/demo, desc: only ui/cli knows the simulators}
            - {pkg: mqtriage/ui/cli, desc: nothing but main imports the wiring}
  exclusions:
    rules:
      - {path: _test\.go, linters: [funlen]}
      - {path: advice/tell\.go, linters: [funlen]} # a case for each kind of facts
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports: {local-prefixes: [mqtriage]}
