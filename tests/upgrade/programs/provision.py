"""Run by 0.2.0: makes its stack's stores, and prints what its template gives each function."""

import json
import sys
from datetime import timedelta
from pathlib import Path

from dibs.config.schema import Config
from dibs.features.keys.signing import ensure_keyring
from dibs.model.codec import decode
from dibs.model.keys import KeyRequest, Scope
from dibs.runtime.keys.grants import issue_key
from dibs.runtime.settings import Settings
from dibs.system.aws import Aws
from dibs.system.clock import Clock
from dibs.tools.local.resources import create_resources
from dibs.tools.local.template import Template

endpoint, config = sys.argv[1:]
aws, clock = Aws(endpoint=endpoint), Clock()
template = Template({"MailDomain": "inbox.test", "CloudWatchAlarms": "*", "CodeBuildProject": "a"})
create_resources(template, aws)
settings = Settings(aws, clock, "/dibs/dibs", timedelta(0))
settings.push_config(decode(config, Config))
keyring = ensure_keyring(settings, clock.now())
functions = {
    Path(function["CodeUri"]).name: {
        "environment": template.environment(function),
        "routes": [
            f"{e['Method']} {e['Path']}" for n, e in template.events("HttpApi") if n == name
        ],
    }
    for name, function in template.functions()
}
key = issue_key(keyring, KeyRequest(scopes=[Scope.ADMIN]), clock.now()).key
print(json.dumps({"key": key, "functions": functions}))
