"""Which value of the parameter LambdaConcurrency fits an account."""

from botocore.exceptions import ClientError

from dibs.tools.operate.stack import Stack

_SIZES = (10, 100, 1000)


def advice_on_capacity(stack: Stack) -> str | None:
    try:
        limits = stack.aws.client("lambda").get_account_settings()["AccountLimit"]
    except ClientError:
        return "Lambda's limits could not be read. Check that LambdaConcurrency suits the account."
    available = limits["UnreservedConcurrentExecutions"]
    fitting = max((size for size in _SIZES if size <= available), default=_SIZES[0])
    current = int(stack.parameters.get("LambdaConcurrency", _SIZES[0]))
    if fitting == current:
        return None
    gain = "to serve more callers at once" if fitting > current else "or alerts may be refused"
    return (
        f"This account can run {available} functions at once, and the stack is sized for "
        f"{current}. Deploy with LambdaConcurrency={fitting}, {gain}."
    )
