"""What the black-box tests need to run pipetrace and to judge its output."""
