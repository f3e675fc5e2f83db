"""What a workspace is: its folders and its sources, and making a new one."""
