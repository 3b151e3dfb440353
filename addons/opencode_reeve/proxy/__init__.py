"""mitmproxy's hooks and options, and the relay. Nothing else imports mitmproxy."""
