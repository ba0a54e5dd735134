"""A message that Outlook saved as `.msg`."""

from email.utils import format_datetime
from functools import partial

from oxmsg import Message
from oxmsg.attachment import Attachment
from oxmsg.domain import constants

from dagrep.tools.formats.letter import Letter
from dagrep.tools.formats.members import Packed
from dagrep.tools.formats.parts import UnreadableError

_RECIPIENTS = {1: "To", 2: "Cc", 3: "Bcc"}


def letter_in(data: bytes) -> Letter:
    try:
        return _letter(Message.load(data))
    except Exception as error:  # oxmsg lets out whatever a damaged file causes
        raise UnreadableError("damaged") from error


def _letter(message: Message) -> Letter:
    headers = [("From", message.sender or ""), ("Subject", message.subject)]
    for each in message.recipients:
        kind = _RECIPIENTS.get(
            each.properties.int_prop_value(constants.PID_RECIPIENT_TYPE) or 1, "To"
        )
        is_named = each.name not in ("", each.email_address)
        headers.append(
            (kind, f"{each.name} <{each.email_address}>" if is_named else each.email_address)
        )
    properties = message.properties
    if sent := message.sent_date or properties.date_prop_value(constants.PID_MESSAGE_DELIVERY_TIME):
        headers.append(("Date", format_datetime(sent)))
    body = (message.body or "", message.html_body or "")
    is_rich = not any(body) and properties.binary_prop_value(constants.PID_RTF_COMPRESSED)
    problem = "its body is only in Outlook's rich text; save it as .eml" if is_rich else None
    attachments = [Packed(_name(e), e.size, partial(_content, e)) for e in message.attachments]
    return Letter(headers, [body], attachments, problem)


def _name(attachment: Attachment) -> str:
    others = (constants.PID_ATTACH_FILENAME, constants.PID_DISPLAY_NAME)
    names = [attachment.file_name, *map(attachment.properties.str_prop_value, others)]
    return next(filter(None, names), "attachment")


def _content(attachment: Attachment) -> bytes:
    if attachment.file_bytes is None:
        raise UnreadableError("an Outlook item or a link; save it as a file of its own")
    return attachment.file_bytes
