"""Classifies the refusals of an AWS service that is a destination."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError

from dibs.model.effects import DeliveryFailed
from dibs.system.aws import Aws, error_code, is_denial

# These come with a 4xx status, but are temporary.
_TEMPORARY = ("Throttl", "TooManyRequests", "LimitExceeded", "RequestTimeout")


@contextmanager
def delivering() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code, status = error_code(error), error.response["ResponseMetadata"]["HTTPStatusCode"]
        said = error.response["Error"].get("Message", "")
        raise DeliveryFailed(
            f"answered {code}{_advice(error, code, said)}",
            permanent=status < 500 and not any(word in code for word in _TEMPORARY),
            said=said,
        ) from error
    except BotoCoreError as error:
        raise DeliveryFailed("could not be reached") from error


def _advice(error: ClientError, code: str, said: str) -> str:
    if is_denial(error):
        return f" (the role of Dibs's function is not allowed {error.operation_name} there)"
    if code.startswith("KMSAccessDenied"):
        return (
            " (in the policy of the topic's key, allow kms:GenerateDataKey and kms:Decrypt"
            " to the roles of Deliver and Probe)"
        )
    if code == "MessageRejected" and "not verified" in said:
        return (
            " (verify the sender in SES in the stack's Region; in SES's sandbox,"
            " verify each recipient too, or request production access)"
        )
    return ""


def send_email(aws: Aws, sender: str, to: list[str], subject: str, text: str) -> str:
    content = {
        "Subject": {"Data": subject, "Charset": "UTF-8"},
        "Body": {"Text": {"Data": text, "Charset": "UTF-8"}},
    }
    with delivering():
        answer = aws.client("sesv2").send_email(
            FromEmailAddress=sender, Destination={"ToAddresses": to}, Content={"Simple": content}
        )
    return f"accepted message {answer['MessageId']}"
