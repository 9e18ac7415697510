"""The Apprise plugins that report a refused message, by the names of their modules.

Many plugins take any HTTP 200 for success, though their service puts its errors inside one. Before
adding a plugin, read its `send`, and see that it calls `requests.post` or the like and no Session.
"""

MAIL = "email"
# These read the service's verdict out of its answer.
READ_THE_ANSWER = {
    *(MAIL, "africas_talking", "infobip", "pushplus", "serverchan", "slack", "smsc", "smseagle"),
    *("viber", "voipms", "wechat", "wxpusher"),
}
# These check the HTTP status, and that is where their service refuses a message.
READ_THE_STATUS = {
    *("bulksms", "fortysixelks", "messagebird", "plivo", "sinch", "sns", "telnyx", "twilio"),
    *("acs", "brevo", "mailgun", "office365", "postmark", "resend", "sendgrid", "ses"),
    *("discord", "google_chat", "line", "matrix", "mattermost", "nextcloudtalk", "signal_api"),
    *("telegram", "threema", "webexteams", "workflows", "zulip"),
    *("bark", "gotify", "ntfy", "pushbullet", "pushover"),
    *("goalert", "ilert", "pagerduty", "signl4"),
    *("custom_form", "custom_json", "custom_xml"),
}
TRUSTED = READ_THE_ANSWER | READ_THE_STATUS

# Our own tables read these services' errors.
OWN_TABLES = {"dingtalk": "dingtalk", "wecombot": "wecom", "feishu": "feishu", "lark": "feishu"}
