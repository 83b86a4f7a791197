"""What meets the browser: controls, their style, and the exchange of messages with the page."""
