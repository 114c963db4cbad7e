"""Python runs this before moto_server. For each request, moto lists its own folder and every method of the service."""

from functools import cache

from moto import backends
from moto.core import responses
from moto.ec2.responses.launch_templates import LaunchTemplates
from moto.elbv2 import models as elb
from moto.events.models import Rule
from moto.events.utils import EventTemplateParser
from moto.route53.models import HostedZoneIdentifier

modules = frozenset(backends.list_of_moto_modules())
backends.list_of_moto_modules = lambda: modules
responses.method_names_from_class = cache(responses.method_names_from_class)

# At AWS a hosted zone's id starts with Z.
any_id = HostedZoneIdentifier.generate
HostedZoneIdentifier.generate = lambda *args, **kwargs: "Z" + any_id(*args, **kwargs)[:20]

# An ARN tells a load balancer's type, and policies go by that. Moto is sent one request at a time.
any_arn, any_balancer = elb.make_arn_for_load_balancer, elb.ELBv2Backend.create_load_balancer


def create_load_balancer(*args, **kwargs):
    kind = {"network": "net", "gateway": "gwy"}.get(kwargs.get("loadbalancer_type"), "app")
    elb.make_arn_for_load_balancer = lambda **parts: any_arn(**parts).replace(":loadbalancer/app/", f":loadbalancer/{kind}/")
    return any_balancer(*args, **kwargs)


elb.ELBv2Backend.create_load_balancer = create_load_balancer

# moto cuts this list at 15 and gives no token for the rest.
whole_number = responses.BaseResponse._get_int_param
LaunchTemplates._get_int_param = lambda self, name, default=None: whole_number(self, name, 10_000 if name == "MaxResults" else default)

# moto needs an optional library even for a target that has no template. The sandbox serves none that has one.
EventTemplateParser.parse = staticmethod(lambda input_template, input_paths_map, event: event.copy())

# moto also sends by a rule that is disabled.
any_rule = Rule.send_to_targets
Rule.send_to_targets = lambda self, *args, **kwargs: None if self.state == "DISABLED" else any_rule(self, *args, **kwargs)
